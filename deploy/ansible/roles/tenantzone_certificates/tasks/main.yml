# To tenantctl cert revoke, a bare word is a label, which stands for the certificates of every machine.
- name: Check the directories
  ansible.builtin.assert:
    that: tenantzone_certificates | rejectattr('directory', 'match', '/') | list | length == 0
    fail_msg: Each directory in tenantzone_certificates must be an absolute path.
    quiet: true

- name: Check that no client CA is to be revoked
  ansible.builtin.assert:
    that: >-
      tenantzone_certificates | selectattr('usage', 'defined') | selectattr('usage', 'eq', 'trust')
      | selectattr('state', 'defined') | selectattr('state', 'eq', 'absent') | list | length == 0
    fail_msg: An entry with the usage trust has nothing to revoke. To give it up, remove its directory.
    quiet: true

- name: Request and revoke certificates
  ansible.builtin.import_role:
    name: tenantctl
  vars:
    tenantctl_commands: >-
      {%- set commands = [] -%}
      {%- set flags = {'directory': 'install', 'sans': 'san', 'reload': 'exec', 'owner': 'owner', 'group': 'group',
            'usage': 'usage', 'key_type': 'key-type', 'ttl': 'ttl', 'ca': 'ca', 'acme_directory': 'directory',
            'acme_directory_ca': 'directory-ca', 'agree_tos': 'agree-tos', 'email': 'email', 'eab_file': 'eab-file',
            'addresses': 'addresses', 'wait_timeout': 'wait-timeout', 'pki_mount': 'pki-mount', 'pki_role': 'pki-role'} -%}
      {%- for certificate in tenantzone_certificates -%}
        {%- if certificate.state | default('present') == 'absent' -%}
          {%- set _ = commands.append(['cert', 'revoke', '--', certificate.directory]) -%}
        {%- elif certificate.usage | default('server') == 'trust' -%}
          {%- set reload = certificate.reload | default('') -%}
          {%- set _ = commands.append(['cert', 'trust', '--install=' ~ certificate.directory, '--exec=' ~ reload]) -%}
        {%- else -%}
          {%- set command = ['cert', 'request'] -%}
          {%- for field, flag in flags.items() if field in certificate -%}
            {%- for value in [certificate[field]] | flatten -%}
              {%- set _ = command.append('--' ~ flag ~ '=' ~ (value | bool if field == 'agree_tos' else value)) -%}
            {%- endfor -%}
          {%- endfor -%}
          {%- set _ = commands.append(command + ['--'] + ([certificate.name | string] if 'name' in certificate else [])) -%}
        {%- endif -%}
      {%- endfor -%}
      {{ commands }}
