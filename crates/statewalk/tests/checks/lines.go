// A table with two panics that end the process.
package main

import (
	"bufio"
	"net"
	"strings"
)

type row struct{ cells []string }

func answer(rows map[string]*row, words []string) string {
	switch words[0] {
	case "count":
		return strings.Repeat("*", len(rows[words[len(words)-1]].cells))
	case "store":
		rows[words[1]] = &row{words[2:]}
	}
	return "ok"
}

func main() {
	listener, _ := net.Listen("tcp", "127.0.0.1:7777")
	for {
		client, _ := listener.Accept()
		rows := map[string]*row{}
		for lines := bufio.NewScanner(client); lines.Scan(); {
			client.Write([]byte(answer(rows, strings.Split(lines.Text(), " ")) + "\n"))
		}
		client.Close()
	}
}
