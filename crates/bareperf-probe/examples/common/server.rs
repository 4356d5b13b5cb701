//! A small server on loopback, and its clients. It knows nothing of probes.

use std::hint::black_box;
use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinSet, yield_now};

const CLIENTS: u64 = 8;
const REQUESTS_EACH: u64 = 60;

pub const KINDS: [&str; 3] = ["ping", "search", "export"];

/// A request is its id, which also decides its kind.
pub fn kind_of(id: u64) -> usize {
    [0, 0, 1, 0, 1, 2][id as usize % 6]
}

pub async fn answer(id: u64) -> u64 {
    match KINDS[kind_of(id)] {
        "search" => {
            // This is waiting, and costs the request nothing.
            tokio::time::sleep(Duration::from_millis(1)).await;
            let mut rows: Vec<u64> =
                (0..2000u64).map(|row| row.wrapping_mul(id | 1) % 1009).collect();
            yield_now().await;
            rows.sort_unstable();
            rows[rows.len() / 2]
        }
        "export" => {
            // A few are far larger than the rest, which the slowest calls will show.
            let pieces = if id % 100 == 17 { 64 } else { 1 };
            let mut file = Vec::new();
            for _ in 0..pieces {
                file.push(black_box(vec![1u8; 256 << 10]));
                yield_now().await;
            }
            file.len() as u64
        }
        _ => id,
    }
}

/// Runs the server on four workers, with this handler, until its clients are done.
pub fn run<F: Future<Output = u64> + Send + 'static>(handle: fn(u64) -> F) -> io::Result<()> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(4).enable_all().build()?;
    runtime.block_on(async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let mut tasks = JoinSet::new();
        for client in 0..CLIENTS {
            tasks.spawn(ask(
                TcpStream::connect(listener.local_addr()?).await?,
                client * REQUESTS_EACH,
            ));
            tasks.spawn(serve(listener.accept().await?.0, handle));
        }
        tasks.join_all().await.into_iter().collect()
    })
}

async fn serve<F: Future<Output = u64>>(
    mut stream: TcpStream,
    handle: fn(u64) -> F,
) -> io::Result<()> {
    for _ in 0..REQUESTS_EACH {
        let id = stream.read_u64().await?;
        stream.write_u64(handle(id).await).await?;
    }
    Ok(())
}

async fn ask(mut stream: TcpStream, first_id: u64) -> io::Result<()> {
    for id in first_id..first_id + REQUESTS_EACH {
        stream.write_u64(id).await?;
        stream.read_u64().await?;
    }
    Ok(())
}
