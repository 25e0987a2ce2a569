- name: Run tenantctl
  tenantctl:
    path: "{{ tenantctl_path }}"
    arguments: "{{ tenantctl_command }}"
    settings: "{{ tenantctl_settings | dict2items | rejectattr('key', 'match', tenantctl_secret_keys) | items2dict }}"
    secrets: "{{ tenantctl_settings | dict2items | selectattr('key', 'match', tenantctl_secret_keys) | items2dict }}"
  vars:
    tenantctl_secret_keys: (?i)(token|role.id|secret.id)$
  loop: "{{ tenantctl_commands }}"
  loop_control:
    loop_var: tenantctl_command
    label: "{{ tenantctl_command | join(' ') }}"
  register: tenantctl_runs
