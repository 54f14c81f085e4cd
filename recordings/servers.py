"""Stock Debian servers on test hosts, with throw-away keys and one throw-away account."""

import random

from recordings.network import Host, RecordingError, require

USER, PASSWORD = "backup", "winter-orchard-7"
PAGES = 150


def launch(host: Host, script: str, port: int) -> None:
    """Start a server and wait until it listens."""
    host.start(script)
    for _ in range(50):
        host.network.pause(0.2)
        if host.run(f"ss -Hlntu sport = :{port}"):
            return
    raise RecordingError(f"`{script[:60]}` did not start")


def publish(host: Host) -> None:
    """Make the account, a site of small linked pages, and one large file."""
    network = host.network
    if (network.files / "www").exists():
        return
    require("openssl")
    digest = host.run(f"mkdir -m 755 /srv/www; openssl passwd -6 {PASSWORD}").strip()
    network.write("passwd", f"{USER}:x:2000:2000::/srv/www:/bin/sh")
    network.write("shadow", f"{USER}:{digest}:19000:0:99999:7:::")
    network.write("htpasswd", f"{USER}:{digest}")
    sizes = random.Random(0)
    for page in range(PAGES):
        links = (f'<a href="/{(2 * page + step) % PAGES}.html">more</a>' for step in (1, 2))
        network.write(f"www/{page}.html", *links, "Office notes. " * sizes.randint(5, 300))
    host.run("umask 022; head -c 20000000 /dev/zero >/srv/www/archive.bin")


def web(host: Host, port: int = 80, tls_port: int = 443) -> None:
    """nginx, with basic authentication at /admin and a form at /login that refuses everyone."""
    require("nginx")
    publish(host)
    host.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        " -subj /CN=www.example -keyout key.pem -out cert.pem"
    )
    host.network.write(
        f"nginx-{host.address}.conf",
        "daemon off; user nobody nogroup; pid /run/nginx.pid; events { worker_connections 1024; }",
        "http { access_log off; default_type text/html;",
        *(f"{k}_temp_path /run;" for k in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")),
        f"server {{ listen {port}; listen {tls_port} ssl; root /srv/www;",
        "ssl_certificate /run/cert.pem; ssl_certificate_key /run/key.pem;",
        "ssl_protocols TLSv1.2 TLSv1.3;",
        "location /admin { auth_basic office; auth_basic_user_file /srv/htpasswd; }",
        "location /login { return 200 '<form method=post>Wrong password</form>'; }",
        f"location /upload {{ proxy_pass http://127.0.0.1:{port}/status; }}",
        "location /status { return 200 ok; } } }",
    )
    launch(host, f"nginx -e stderr -c /srv/nginx-{host.address}.conf", port)


def ssh(host: Host, port: int = 22) -> None:
    """OpenSSH with password logins."""
    require("sshd sshpass")
    publish(host)
    host.run("mkdir -m 755 sshd; ssh-keygen -q -t ed25519 -N '' -f host_key")
    launch(host, f"/usr/sbin/sshd -De -f /dev/null -h /run/host_key -p {port}", port)


def ftp(host: Host, port: int = 21) -> None:
    """vsftpd, serving the site's pages to the account."""
    require("vsftpd")
    publish(host)
    host.network.write(
        "vsftpd.conf",
        f"listen=YES\nlisten_port={port}\nlocal_enable=YES\nanonymous_enable=NO",
        "seccomp_sandbox=NO\nsecure_chroot_dir=/run/empty\npam_service_name=vsftpd",
    )
    launch(host, "mkdir -m 755 empty; vsftpd /srv/vsftpd.conf", port)


def dns(host: Host, answer: Host, tunnel: Host | None = None) -> None:
    """dnsmasq: names under .example and .test lead to one host; t.relay.test is delegated."""
    require("dnsmasq")
    delegation = f"--server=/t.relay.test/{tunnel.address}" if tunnel else ""
    names = f"--address=/example/test/{answer.address} --local=/example/test/ --local-ttl=60"
    launch(host, f"dnsmasq -d -C /dev/null --no-resolv --no-hosts {names} {delegation}", 53)


def iodine(host: Host) -> None:
    """The far end of an iodine tunnel, which is 10.99.0.1 inside the tunnel."""
    require("iodine")
    launch(host, f"iodined -f -c -P {PASSWORD} 10.99.0.1 t.relay.test", 53)
