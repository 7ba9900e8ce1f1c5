"""Gives a Kafka broker TLS, and PLAIN, SCRAM-SHA-512 and MSK's IAM sign-ins. Prints its address, and ends with its stdin.

usage: broker.py UPSTREAM CERTIFICATE_AND_KEY.pem SECRET

SECRET is the password, and the AWS secret key.
"""

import hashlib
import hmac
import socket
import socketserver
import ssl
import struct
import sys
import threading
from base64 import b64decode, b64encode, urlsafe_b64decode
from collections.abc import Generator
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

(HOST, PORT), SECRET = sys.argv[1].split(":"), sys.argv[3]
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
TLS.load_cert_chain(sys.argv[2])
PRODUCE, METADATA, HANDSHAKE, VERSIONS, AUTHENTICATE = 0, 3, 17, 18, 36
RANGES = [(PRODUCE, 3, 7), (METADATA, 1, 4), (HANDSHAKE, 1, 1), (VERSIONS, 0, 3), (AUTHENTICATE, 0, 0)]
UNSUPPORTED_MECHANISM, AUTHENTICATION_FAILED = 33, 58

# Is sent each of the client's messages, and yields the answer and whether that admits it. It ends to refuse.
Exchange = Generator[tuple[bytes, bool], bytes, None]


def plain() -> Exchange:
    if (yield b"", False).split(b"\0")[1:] == [b"tickmark", SECRET.encode()]:
        yield b"", True


def scram() -> Exchange:
    first = (yield b"", False).split(b",", 2)[2]
    challenge = b"r=" + first.split(b",r=")[1] + b"server,s=" + b64encode(b"salt") + b",i=4096"
    final, proof = (yield challenge, False).split(b",p=")
    salted, said = hashlib.pbkdf2_hmac("sha512", SECRET.encode(), b"salt", 4096), b",".join([first, challenge, final])
    client, server = (hmac.digest(salted, name, "sha512") for name in (b"Client Key", b"Server Key"))
    signature = hmac.digest(hashlib.sha512(client).digest(), said, "sha512")
    if b64decode(proof) == bytes(a ^ b for a, b in zip(client, signature, strict=True)):
        yield b"v=" + b64encode(hmac.digest(server, said, "sha512")), True


def iam() -> Exchange:
    token = (yield b"", False).split(b"auth=Bearer ")[1].split(b"\1")[0]
    query = dict(parse_qsl(urlsplit(urlsafe_b64decode(token + b"==").decode()).query))
    given, _ = query.pop("X-Amz-Signature"), query.pop("User-Agent")
    request = AWSRequest("GET", "https://kafka.eu-west-1.amazonaws.com/", params=query)
    request.context["timestamp"] = query["X-Amz-Date"]
    signer = SigV4QueryAuth(Credentials("", SECRET), "kafka-cluster", "eu-west-1")
    wanted = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    if (given, query["Action"], query["X-Amz-Security-Token"]) == (wanted, "kafka-cluster:Connect", "a+b/c="):
        yield b"", True


MECHANISMS = {b"PLAIN": plain, b"SCRAM-SHA-512": scram, b"OAUTHBEARER": iam}


def sized(form: str, data: bytes) -> bytes:
    return struct.pack(form, len(data)) + data


class Front(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        with suppress(OSError, struct.error), socket.create_connection((HOST, int(PORT))) as upstream:
            self.talk(TLS.wrap_socket(self.request, server_side=True), upstream)

    def talk(self, client: socket.socket, upstream: socket.socket) -> None:
        requests, answers, exchange, is_admitted = client.makefile("rb"), upstream.makefile("rb"), plain(), False
        while True:
            request = requests.read(*struct.unpack(">i", requests.read(4)))
            kind, _, correlation, name_length = struct.unpack(">hh4sh", request[:10])
            body = request[10 + name_length :]
            if kind == VERSIONS:
                ranges = b"".join(struct.pack(">hhhx", *it) for it in RANGES)
                answer = struct.pack(">hB", 0, len(RANGES) + 1) + ranges + bytes(5)
            elif kind == HANDSHAKE:
                exchange = MECHANISMS.get(body[2:], plain)()
                next(exchange)
                answer = struct.pack(">hi", 0 if body[2:] in MECHANISMS else UNSUPPORTED_MECHANISM, len(MECHANISMS))
                answer += b"".join(sized(">h", it) for it in MECHANISMS)
            elif kind == AUTHENTICATE:
                try:
                    reply, is_admitted = exchange.send(body[4:])
                    answer = struct.pack(">hh", 0, -1) + sized(">i", reply)
                except StopIteration:
                    answer = struct.pack(">hhi", AUTHENTICATION_FAILED, -1, 0)
            elif is_admitted:
                upstream.sendall(sized(">i", request))
                answer = answers.read(*struct.unpack(">i", answers.read(4)))[4:]
                theirs, ours = (HOST.encode() + struct.pack(">i", int(it)) for it in (PORT, server.server_address[1]))
                answer = answer.replace(theirs, ours)
            else:
                return
            client.sendall(sized(">i", correlation + answer))


server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Front)
server.daemon_threads = True
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"127.0.0.1:{server.server_address[1]}", flush=True)
sys.stdin.read()
