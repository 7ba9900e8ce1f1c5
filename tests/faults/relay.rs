//! A TCP relay on loopback, between the product and one of a test's own servers.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use tickmark_archive::locked;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Weather {
    Fair,
    /// Drops each connection.
    Down,
    Slow,
    /// Takes requests, and never answers.
    Hanging,
    /// Begins each answer well, and never ends it.
    Stalling,
    /// Carries [`NARROW`] bytes a second, each way.
    Narrow,
    /// Answers with this status and body, as the service does when it sheds load.
    Throttling(u16, &'static str),
}

pub const NARROW: usize = 512 << 10;

/// It serves until the tests end.
pub struct Relay {
    pub address: String,
    pub url: String,
    weather: Arc<Mutex<Weather>>,
}

impl Relay {
    pub fn to(server: &str) -> Self {
        let (listener, weather) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Weather::Fair)));
        let (address, server) = (listener.local_addr().unwrap().to_string(), server.replace("http://", ""));
        let relay = Self { url: format!("http://{address}"), address, weather: weather.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, weather) = (server.clone(), weather.clone());
                thread::spawn(move || {
                    let server = TcpStream::connect(server)?;
                    let _ = forward(&client, &server, &weather);
                    let _ = client.shutdown(Shutdown::Both);
                    server.shutdown(Shutdown::Both)
                });
            }
        });
        relay
    }

    /// Also for connections that are open already.
    pub fn set(&self, weather: Weather) {
        println!("the weather is {weather:?}");
        *locked(&self.weather) = weather;
    }
}

struct Paced(TcpStream, Arc<Mutex<Weather>>);

impl Read for Paced {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.0.read(buffer)?;
        if *locked(&self.1) == Weather::Narrow {
            thread::sleep(Duration::from_secs_f64(size as f64 / NARROW as f64));
        }
        Ok(size)
    }
}

fn forward(mut client: &TcpStream, mut server: &TcpStream, weather: &Arc<Mutex<Weather>>) -> io::Result<()> {
    [client, server].iter().try_for_each(|it| it.set_nodelay(true))?;
    let (mut answers, mut back) = (Paced(server.try_clone()?, weather.clone()), client.try_clone()?);
    thread::spawn(move || io::copy(&mut answers, &mut back).and(back.shutdown(Shutdown::Write)));
    let mut requests = Paced(client.try_clone()?, weather.clone());
    let mut buffer = vec![0; 1 << 16];
    loop {
        let size = requests.read(&mut buffer)?;
        let weather = *locked(weather);
        match weather {
            _ if size == 0 => return Ok(()),
            Weather::Fair | Weather::Narrow => {}
            Weather::Down => return Ok(()),
            Weather::Slow => thread::sleep(Duration::from_millis(40)),
            Weather::Hanging => break,
            Weather::Stalling => {
                client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n ")?;
                break;
            }
            Weather::Throttling(status, body) => {
                let head = format!("HTTP/1.1 {status} No\r\nConnection: close\r\nContent-Length: {}", body.len());
                client.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
                break;
            }
        }
        server.write_all(&buffer[..size])?;
    }
    io::copy(&mut client, &mut io::sink()).map(drop)
}
