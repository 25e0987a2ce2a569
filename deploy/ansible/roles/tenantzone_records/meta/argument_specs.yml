argument_specs:
  main:
    short_description: Keep DNS records as they are declared
    options:
      tenantzone_records:
        description: One entry for each name and type. Other names and types are left alone.
        type: list
        elements: dict
        required: true
        options:
          name:
            description: Relative to the tenant's zone, or in full.
            type: str
            required: true
          type:
            description: The record type. Without one, the values are addresses, and stand for both A and AAAA.
            type: str
          value:
            description: One value or a list, as tenantctl dns set takes them. They replace those that are there.
            type: raw
          ttl:
            description: In seconds.
            type: int
          ptr:
            description: Point the addresses back at the name.
            type: bool
            default: false
          state:
            description: absent removes the values; with no value the type; and with no type either the whole name.
            type: str
            choices: [present, absent]
            default: present
      tenantzone_records_wait:
        description: Return only when every server of the pool has the change.
        type: bool
        default: false
