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
            description: The first name, as a label or in full. Needed unless the state is absent, or the usage is trust.
            type: str
          usage:
            description: >-
              server, the default, or client, whose name is one label. trust installs no certificate, but the client CA and its CRL
              for a server that checks clients, and takes only directory and reload.
            type: str
            choices: [server, client, trust]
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
          ca:
            description: The kind of CA. The default is tenant-pki, the tenant's engine.
            type: str
            choices: [tenant-pki, acme, pki]
          acme_directory:
            description: For acme, the URL of the CA's directory. Required there.
            type: str
          acme_directory_ca:
            description: For acme, a PEM file on the managed host to trust for that URL, in place of the system's roots.
            type: path
          agree_tos:
            description: For acme, your consent to the CA's terms of service, which a new account may need.
            type: bool
          email:
            description: For acme, the account's contact.
            type: str
          eab_file:
            description: For acme, a file on the managed host with the id and key of an external account binding.
            type: path
          addresses:
            description: For acme, the name servers that must have a challenge before the CA looks, in place of the pool's.
            type: list
            elements: str
          wait_timeout:
            description: For acme, how long those servers may take, such as 5m.
            type: str
          pki_mount:
            description: For pki, the path of the built-in PKI mount. The default is pki.
            type: str
          pki_role:
            description: For pki, the mount's role. Required there.
            type: str
          state:
            description: absent revokes the certificate and ends its renewal. The files stay.
            type: str
            choices: [present, absent]
            default: present
