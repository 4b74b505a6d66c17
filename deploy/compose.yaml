# Linted, but never run by the project's checks. See docs/operations.md.
name: qadaemon
services:
  qadaemon:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: qadaemon
    # Published ports can hide a console's address, by which it is let in. This way the defaults hold too:
    # nothing listens beyond the host's loopback address until the configuration says so.
    network_mode: host
    volumes:
      - data:/data
    environment:
      TZ: ${TZ:?Set TZ to the time zone of the consoles, such as Europe/Oslo}
    init: true
    restart: unless-stopped
    stop_grace_period: 60s
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    ulimits:
      core: 0
volumes:
  data:
