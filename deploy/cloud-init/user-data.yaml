#cloud-config
# The image has /usr/local/bin/tenantctl, and tenantctl-renew.service and .timer from deploy/systemd.
# Fill in the host name and the settings. The certificate goes to /etc/ssl/host.
hostname: web1

write_files:
  - path: /etc/tenantctl/config.yaml
    permissions: "0600"
    content: |
      addr: https://bao.mobile.example.net:8200
      mount: tenant-pki
      role_id: ROLE_ID
      secret_id: SECRET_ID
      state_dir: /var/lib/tenantctl

  - path: /usr/local/sbin/tenantctl-host
    permissions: "0755"
    content: |
      #!/bin/sh
      set -euf
      export TENANTCTL_CONFIG=/etc/tenantctl/config.yaml

      # Those of the interfaces with a default route, which leaves out the bridges of containers.
      addresses() {
          { ip -4 route show default; ip -6 route show default; } | sed -n 's/.* dev \([^ ]*\).*/\1/p' | sort -u |
          while read -r device; do
              ip -o address show dev "$device" scope global -deprecated -dadfailed
          done | awk '!/ temporary / { sub("/.*", "", $4); print $4 }'
      }

      case "$#:${1-}" in
      2:up)
          found=$(addresses)
          [ -n "$found" ] || { echo "no interface has both a default route and an address: check the network" >&2; exit 1; }
          exec /usr/local/bin/tenantctl host up --install /etc/ssl/host -- "$2" $found
          ;;
      2:stop)
          # A reboot stops the unit too, and so does a restart. The machine is then coming back.
          if systemctl list-jobs --no-legend | grep -Eq ' (poweroff|halt)\.target +start '; then
              exec /usr/local/bin/tenantctl host down -- "$2"
          fi
          ;;
      *)
          echo "usage: $0 up|stop NAME" >&2
          exit 2
          ;;
      esac

  - path: /etc/systemd/system/tenantctl-host.service
    content: |
      [Unit]
      Description=This machine's name and certificate
      # Units stop in the reverse order, so the network is still up for ExecStop.
      Wants=network-online.target
      After=network-online.target nss-lookup.target
      StartLimitIntervalSec=0

      [Service]
      Type=oneshot
      RemainAfterExit=yes
      ExecStart=/usr/local/sbin/tenantctl-host up %l
      ExecStop=/usr/local/sbin/tenantctl-host stop %l
      Restart=on-failure
      RestartSec=15

      [Install]
      WantedBy=multi-user.target

runcmd:
  - [systemctl, enable, --now, tenantctl-renew.timer, tenantctl-host.service]
