#!/usr/bin/python
"""Runs one tenantctl command that writes.

The command module will not do: before Ansible 2.16 it always expands $NAME and ~ in arguments,
and only no_log on the whole task, which hides the errors too, keeps its input out of the logs.
"""

import json
import os

from ansible.module_utils.basic import AnsibleModule


def nothing_to_revoke(arguments, err):
    """Whether the host has neither a certificate at the path, nor a record of one."""
    missing = [arguments[-1], os.path.join(arguments[-1], "cert.pem")]
    return arguments[:2] == ["cert", "revoke"] and any(path + ": no such file" in err for path in missing)


def main():
    module = AnsibleModule(
        argument_spec={
            "path": {"type": "path", "required": True},
            "arguments": {"type": "list", "elements": "str", "required": True},
            "settings": {"type": "dict", "default": {}},
            "secrets": {"type": "dict", "default": {}, "no_log": True},
        },
        supports_check_mode=True,
    )
    arguments = module.params["arguments"]
    settings = {**module.params["settings"], **module.params["secrets"]}

    flags = ["--json"]
    if module.check_mode:
        flags.append("--dry-run")
    if settings:
        # Not by the environment, which Ansible puts on a command line that other users can see.
        flags.append("--config=-")
    end = arguments.index("--") if "--" in arguments else len(arguments)
    code, out, err = module.run_command(
        [module.params["path"]] + arguments[:end] + flags + arguments[end:],
        data=json.dumps(settings) if settings else None,
        expand_user_and_vars=False,
    )
    if code != 0 and nothing_to_revoke(arguments, err):
        module.exit_json(changed=False, result={"changed": False, "revoked": []})
    if code != 0:
        module.fail_json(msg=err.strip(), rc=code)
    result = json.loads(out)
    module.exit_json(changed=result["changed"], result=result)


if __name__ == "__main__":
    main()
