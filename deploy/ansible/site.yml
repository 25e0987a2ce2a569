# Gives each host of the group web its name and a certificate. The hosts have tenantctl, and its settings come from
# their own /etc/tenantctl/config.yaml or from the variable tenantctl_settings.
- name: Name and certify the web servers
  hosts: web
  gather_facts: false
  roles:
    - role: tenantzone_records
      vars:
        tenantzone_records:
          - name: "{{ inventory_hostname_short }}"
            value: "{{ ansible_host }}"
            ptr: true
            state: "{{ web_state | default('present') }}"
    - role: tenantzone_certificates
      vars:
        tenantzone_certificates:
          - name: "{{ inventory_hostname_short }}"
            directory: "{{ web_certificate_directory | default('/etc/ssl/web') }}"
            reload: "{{ web_reload | default('systemctl try-reload-or-restart nginx') }}"
            state: "{{ web_state | default('present') }}"
