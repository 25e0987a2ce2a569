tenantctl_path: /usr/local/bin/tenantctl
tenantctl_settings: {}
