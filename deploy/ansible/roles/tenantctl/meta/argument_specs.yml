argument_specs:
  main:
    short_description: Run tenantctl commands that write, for the other roles
    options:
      tenantctl_path:
        description: Where tenantctl is on the managed host.
        type: str
        default: /usr/local/bin/tenantctl
      tenantctl_settings:
        description: The keys of tenantctl's settings file, such as addr and token. If given, the host's own file is not read.
        type: dict
        no_log: true
      tenantctl_commands:
        description: The arguments of each command.
        type: list
        elements: list
        required: true
