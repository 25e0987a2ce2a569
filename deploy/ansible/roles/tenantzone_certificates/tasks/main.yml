# To tenantctl cert revoke, a bare word is a label, which stands for the certificates of every machine.
- name: Check the directories
  ansible.builtin.assert:
    that: tenantzone_certificates | rejectattr('directory', 'match', '/') | list | length == 0
    fail_msg: Each directory in tenantzone_certificates must be an absolute path.
    quiet: true

- name: Request and revoke certificates
  ansible.builtin.import_role:
    name: tenantctl
  vars:
    tenantctl_commands: >-
      {%- set commands = [] -%}
      {%- set flags = {'directory': 'install', 'sans': 'san', 'reload': 'exec', 'owner': 'owner', 'group': 'group',
            'key_type': 'key-type', 'ttl': 'ttl'} -%}
      {%- for certificate in tenantzone_certificates -%}
        {%- if certificate.state | default('present') == 'absent' -%}
          {%- set _ = commands.append(['cert', 'revoke', '--', certificate.directory]) -%}
        {%- else -%}
          {%- set command = ['cert', 'request'] -%}
          {%- for field, flag in flags.items() if field in certificate -%}
            {%- for value in [certificate[field]] | flatten -%}
              {%- set _ = command.append('--' ~ flag ~ '=' ~ value) -%}
            {%- endfor -%}
          {%- endfor -%}
          {%- set _ = commands.append(command + ['--'] + ([certificate.name | string] if 'name' in certificate else [])) -%}
        {%- endif -%}
      {%- endfor -%}
      {{ commands }}
