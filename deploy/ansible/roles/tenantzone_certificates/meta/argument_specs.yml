argument_specs:
  main:
    short_description: Keep certificates installed, with keys that never leave the managed host
    options:
      tenantzone_certificates:
        description: One entry for each directory.
        type: list
        elements: dict
        required: true
        options:
          directory:
            description: The absolute path where key.pem, cert.pem, chain.pem, fullchain.pem and combined.pem go.
            type: path
            required: true
          name:
            description: The first name, as a label or in full. Needed unless the state is absent.
            type: str
          sans:
            description: Further names and addresses.
            type: list
            elements: str
          reload:
            description: A shell command to run when the files change, also at a renewal by the timer.
            type: str
          owner:
            description: The user that owns the key.
            type: str
          group:
            description: A group that may read the key.
            type: str
          key_type:
            description: The kind of key.
            type: str
            choices: [ec, rsa]
          ttl:
            description: A lifetime shorter than the tenant's own, such as 720h.
            type: str
          state:
            description: absent revokes the certificate and ends its renewal. The files stay.
            type: str
            choices: [present, absent]
            default: present
