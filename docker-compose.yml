# The built-in simulator and the dashboard:  docker compose up
# The dashboard alone, on the host's AirSim: AIRSIM=host.docker.internal docker compose up --no-deps dashboard
name: lidarscope

x-service: &service
  build: .
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-health: &health
  interval: 5s
  timeout: 3s
  start_period: 20s

services:
  simulator:
    <<: *service
    # The simulator's dashboard listens only inside the container, for the health check.
    command: [sim, --rpc, "0.0.0.0:41451", --listen, "127.0.0.1:8081"]
    ports:
      # For client scripts. AirSim's RPC has no authentication, so keep it on loopback.
      - "127.0.0.1:41451:41451"
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:8081/healthz"]

  dashboard:
    <<: *service
    command: [connect, "${AIRSIM:-simulator}", --listen, "0.0.0.0:8080", --record-dir, /recordings]
    environment:
      # Unless this is set, a token is generated at each start, and printed in the dashboard's URL.
      - LIDARSCOPE_TOKEN
    ports:
      - "127.0.0.1:8080:8080"
    volumes:
      - recordings:/recordings
    extra_hosts:
      - "host.docker.internal:host-gateway"
    depends_on:
      simulator:
        condition: service_healthy
    healthcheck:
      <<: *health
      test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:8080/healthz"]

volumes:
  recordings:
