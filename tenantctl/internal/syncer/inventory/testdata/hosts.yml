---
all:
  vars:
    ansible_host: 10.20.129.34
    shared: &shared
      ansible_host: 10.20.129.40
    other: &other
      ansible_host: 10.20.129.41
    password: !vault |
      $ANSIBLE_VAULT;1.1;AES256
      3132
  hosts:
    bastion:
      ansible_host: &bastion 10.20.129.1
    loose:
  children:
    site:
      vars:
        ansible_host: 10.20.129.32
      children:
        web:
          vars:
            ansible_host: "10.20.129.30"
          hosts:
            web[01:03]:2222:
            api.tdemo.mobile.example.net:
              ansible_host: *bastion
            six: {ansible_host: "2001:db8::6"}
        db:
          vars:
            ansible_host: 10.20.129.31
          hosts:
            web01:
            db1: *shared
            db2:
              <<: [*other, *shared]
            db3:
              ansible_host: 10.20.129.42
              <<: *shared
            unsafe:
              ansible_host: !unsafe 10.20.129.43
            secret:
              ansible_host: !vault |
                $ANSIBLE_VAULT;1.1;AES256
                3132
            templated:
              ansible_host: "{{ address }}"
ungrouped:
  vars:
    ansible_host: 10.20.129.35
spare:
  hosts: plain
empty:
