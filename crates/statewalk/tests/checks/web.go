// A handler whose panic net/http recovers from.
package main

import (
	"fmt"
	"net/http"
)

func share(writer http.ResponseWriter, request *http.Request) {
	fmt.Fprintln(writer, 100/len(request.URL.Query().Get("among")))
}

func main() {
	http.ListenAndServe("127.0.0.1:7777", http.HandlerFunc(share))
}
