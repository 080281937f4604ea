//! An HTTP/1 server that answers each request with the length of its body.

use hyper::body::HttpBody;
use hyper::server::conn::Http;
use hyper::service::service_fn;
use hyper::{Body, Request, Response};
use tokio::net::TcpListener;

async fn answer(request: Request<Body>) -> hyper::Result<Response<Body>> {
    let (mut body, mut length) = (request.into_body(), 0);
    while let Some(piece) = body.data().await {
        length += piece?.len();
    }
    Ok(Response::new(format!("{length} bytes\n").into()))
}

async fn serve() -> std::io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:8080").await?;
    loop {
        let (stream, _) = listener.accept().await?;
        tokio::spawn(Http::new().serve_connection(stream, service_fn(answer)));
    }
}

fn main() -> std::io::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(serve())
}
