package inventory

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(text)
}

func ansibleList(t *testing.T, name string, flags ...string) string {
	t.Helper()
	if _, err := exec.LookPath("ansible-inventory"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	cmd := exec.CommandContext(t.Context(), "ansible-inventory", append(flags, "--list", "-i", filepath.Join("testdata", name))...)
	cmd.Env = append(os.Environ(), "HOME="+t.TempDir(), "LC_ALL=C.UTF-8", "ANSIBLE_INVENTORY_UNPARSED_FAILED=true")
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	require.NoError(t, err, complaints.String())
	return string(out)
}

func TestInventoriesAreReadAsAnsibleReadsThem(t *testing.T) {
	for _, name := range []string{"hosts.ini", "hosts.yml"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			listed := ansibleList(t, name)
			var theirs struct {
				Meta struct{ HostVars map[string]variables } `json:"_meta"`
			}
			require.NoError(t, json.Unmarshal([]byte(listed), &theirs))
			want := map[string]variables{}
			for host, given := range theirs.Meta.HostVars {
				want[host] = variables{host: given.host, oldHost: given.oldHost}
			}
			require.Greater(t, len(want), 10)
			for form, text := range map[string]string{"file": sample(t, name), "list": listed, "export": ansibleList(t, name, "--export")} {
				got, err := resolve(text, "")
				require.NoError(t, err, form)
				require.Equal(t, want, got, form)
			}
		})
	}
}

func TestAHostWithoutAUsableAddressSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		"a":                                                          "has no ansible_host",
		"a ansible_host=b.example.org":                               "is no IP address",
		"a ansible_host=10.0.0.01":                                   "is no IP address",
		"a ansible_host=10.0.0.1\u200b":                              "invisible character",
		"a ansible_host='{{ x }}'":                                   "is a template",
		`a ansible_host="\10.0.0.1"`:                                 "is no IP address",
		"[my\u00a0lab]\na ansible_host=10.0.0.1":                     "[10.0.0.1]",
		"a ansible_host=127.0.0.1":                                   "no address that others can reach",
		"a ansible_host=[fd00::1]":                                   "[fd00::1]",
		"a ansible_host=::ffff:10.0.0.1":                             "[10.0.0.1]",
		"g: {hosts: {a: {ansible_host: [1]}}}":                       "a list or a mapping",
		`g: {hosts: {a: {ansible_host: !vault x}}}`:                  "is encrypted",
		`{"g": {"hosts": {"a": {"ansible_host": "10.0.0.1"}}}}`:      "[10.0.0.1]",
		`{"_meta": {}, "g": {"hosts": [{"__ansible_unsafe": "a"}]}}`: "has no ansible_host",
		"localhost\n10.0.0.9\na ansible_host=10.0.0.1 ansible_ssh_host=10.0.0.2":            "[10.0.0.2]",
		`{"_meta": {"hostvars": {"a": {"ansible_host": {"__ansible_unsafe": "fd00::2"}}}}}`: "[fd00::2]",
	} {
		hosts, err := Parse(text, "")
		require.NoError(t, err, text)
		require.Len(t, hosts, 1, text)
		require.Contains(t, fmt.Sprint(hosts[0].Unknown, hosts[0].Addrs), want, text)
	}
}

func TestAHostLineIsSplitAsPythonSplitsIt(t *testing.T) {
	for _, line := range []string{
		"a ansible_host=10.0.0.1#it's a comment", `a note='x # y' ansible_host=10.0.0.1`, `a note="x \" # y" ansible_host=10.0.0.1`,
		`a note=x\#y\ z ansible_host=10.0.0.1`, `a path="C:\new" ansible_host="10.0"'.0.1'`, "a\u2003ansible_host=10.0.0.1\fport=22",
	} {
		hosts, err := Parse(line, ".ini")
		require.NoError(t, err, line)
		require.Equal(t, "a[10.0.0.1]", hosts[0].Name+fmt.Sprint(hosts[0].Addrs), line)
	}
}

func TestAnInventoryThatMayHideHostsIsRefusedWhole(t *testing.T) {
	for text, want := range map[string]string{
		"a\n[g:host]\nb":                          "line 2: a section ends in",
		"[my group]":                              "no spaces",
		"[g:children]\nh":                         `group "h" has no section`,
		"[g:children]\nh\n[h:children]\ng":        "its own children",
		"a password='hunter2":                     "quote is not closed",
		"a password= hunter2":                     "word 3 is not name=value",
		"a[1:999][1:999][1:999]":                  "more than 200000 hosts",
		"a[9:1]":                                  "from low to high",
		"a[01:100]":                               "same length",
		"all:\n  host:\n    a:":                   `has "host"`,
		"all:\n  hosts:\n    - a":                 "line 3",
		"all:\n  hosts:\n    a\n    b":            "end each with a colon",
		"all:\n---\nall:":                         "second YAML document",
		"all: &a\n  children:\n    g: *a":         "nest",
		"all: &a\n  <<: *a":                       "anchors",
		"all:\n\thosts:":                          "no tabs",
		"all:\n  vars:\u00a0x\n  hosts:":          "no-break space",
		"plugin: aws_ec2":                         "inventory plugin",
		"$ANSIBLE_VAULT;1.1;AES256\n31":           "encrypted",
		"#!/bin/sh\necho":                         "is a program",
		"a[1:2:]":                                 "write a range",
		"a[1:2":                                   "close its range",
		"{\n\"_meta\": {\"hostvars\": {":          "line 2",
		`{"_meta": {}, "g": {"hosts": {"a": 1}}}`: "lists of names",
	} {
		hosts, err := Parse(text, "")
		require.ErrorContains(t, err, want, text)
		require.NotContains(t, err.Error(), "hunter2")
		require.Empty(t, hosts)
	}
}

func TestAFileInANeighbouringFormatIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"[web.hosts.a]\nansible_host = \"10.0.0.1\"":   "TOML inventory",
		"[web.hosts]\na = {}":                          "TOML inventory",
		"[ungrouped.hosts.a]":                          "TOML inventory",
		"[web]\nchildren = [\"a\"]":                    "TOML inventory",
		"[defaults]\ninventory = hosts":                "ansible.cfg",
		"- hosts: all\n  tasks:\n    - ping:":          "playbook",
		"@all:\n  |--@ungrouped:\n  |  |--a":           "--graph",
		`{"version": 4, "terraform_version": "1.9.0"}`: "OpenTofu",
		"Host a\n  HostName 10.0.0.1":                  "SSH",
		"1 02:00:00:00:00:01 10.0.0.1 a *":             "sync dnsmasq",
		"$TTL 60\na IN A 10.0.0.1":                     "dns import",
		"127.0.0.1\tlocalhost\n10.0.0.1 a":             "/etc/hosts",
		"name,address\na,10.0.0.1":                     "CSV",
		"a;10.0.0.1":                                   "CSV",
		"PK\x03\x04\x00\x00 x":                         "no text",
		"```ini\na ansible_host=10.0.0.1\n```":         "Markdown fence",
	} {
		_, err := Parse(text, "")
		require.ErrorContains(t, err, want, text)
	}
	_, err := Parse("```json\n{}\n```", ".json")
	require.ErrorContains(t, err, "Markdown fence")
	_, err = Parse("", ".TOML")
	require.ErrorContains(t, err, "ansible-inventory -i FILE --list")
}

func TestAHiddenCharacterInANameIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"a\nb\u200b ansible_host=10.0.0.1":         "line 2: there is a zero-width space",
		"a\nb\u20131 ansible_host=10.0.0.1":        "line 2: there is a typographic dash",
		"a ansible\u00ad_host=10.0.0.1":            "line 1: there is an invisible character",
		"a\n\ufeff[g]\nb":                          "line 2: there is an invisible character",
		"a note=“x y”":                             "line 1: there is a typographic quote",
		"[all:vars]\nansible_host\u200b=10.0.0.1":  "line 2: there is a zero-width space",
		"all:\n  hosts:\n    a:\n\u00a0\u00a0  b:": "line 4: there is a no-break space",
		"all:\n  hosts:\n    \"a\u200b\":":         "line 3: there is a zero-width space",
		"all:\n  hosts:\n    a\u20131:":            "line 3: there is a typographic dash",
		"{\n\u00a0\"_meta\": {}}":                  "line 2: there is a no-break space",
		"{\"_meta\": {},\n\"g\": [\"a\u200b\"]}":   "line 2: there is a zero-width space",
		"{\"_meta\": {},\n\"g\": [\"a\\u200b\"]}":  "line 2: there is a zero-width space",
	} {
		_, err := Parse(text, "")
		require.ErrorContains(t, err, want, "%q", text)
	}

	hosts, err := Parse("# x\u200b\na\u00a0ansible_host=10.0.0.1 note='x\u00a0y' # –\n[all:vars]\nmotd=Bob’s\u200b lab", "")
	require.NoError(t, err)
	require.Equal(t, "[10.0.0.1]", fmt.Sprint(hosts[0].Addrs))
}

func FuzzAHostHasAnAddressOrAReason(f *testing.F) {
	f.Add(sample(f, "hosts.ini"), ".ini")
	f.Add(sample(f, "hosts.yml"), ".yml")
	f.Add(`{"_meta": {"hostvars": {"a": {"ansible_host": "10.0.0.1"}}}, "all": {"children": ["g"]}, "g": ["a"]}`, ".json")
	f.Fuzz(func(t *testing.T, text, extension string) {
		hosts, _ := Parse(text, extension)
		for _, h := range hosts {
			require.NotEqual(t, len(h.Addrs) == 0, h.Unknown == "")
		}
	})
}
