- name: Set and remove records
  ansible.builtin.import_role:
    name: tenantctl
  vars:
    # An empty list of values to remove must not turn into a removal of them all.
    tenantctl_commands: >-
      {%- set commands = [] -%}
      {%- set wait = ['--wait'] if tenantzone_records_wait | bool else [] -%}
      {%- for record in tenantzone_records -%}
        {%- set values = [record.value | default([])] | flatten | map('string') | list -%}
        {%- set operands = ['--', record.name | string] + ([record.type] if 'type' in record else []) + values -%}
        {%- if record.state | default('present') == 'present' -%}
          {%- set ttl = ['--ttl=' ~ record.ttl] if 'ttl' in record else [] -%}
          {%- set ptr = ['--ptr'] if record.ptr | default(false) | bool else [] -%}
          {%- set _ = commands.append(['dns', 'set'] + wait + ttl + ptr + operands) -%}
        {%- elif values or 'value' not in record -%}
          {%- set _ = commands.append(['dns', 'remove'] + wait + operands) -%}
        {%- endif -%}
      {%- endfor -%}
      {{ commands }}
