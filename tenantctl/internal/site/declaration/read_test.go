package declaration

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	const tenant = "tenants:\n  - name: a\n    "
	for text, want := range map[string]string{
		"":                                          "it is empty",
		"# nothing\n---\n...\n":                     "it is empty",
		"tenants: []\n---\npools: []\n":             "line 2: a second document",
		"tenants: []\n\tpools: []\n":                "line 2: ",
		"- a\n":                                     "line 1: the file needs lines of key: value",
		"tenant: []\n":                              `line 1: the file has no key "tenant": its keys are config, pools, tenants`,
		"pools: []\npools: []\n":                    `line 2: "pools" is given on line 1 too`,
		"tenants:\n":                                "line 1: tenants needs a list, and has no value",
		"tenants:\n  a: {}\n":                       `start each tenant with "- name:"`,
		"tenants:\n  - index: 1\n":                  "line 2: this tenant has no name",
		"tenants:\n  - name: a\n  - name: a\n":      "line 3: tenant a is declared on line 2 too",
		"tenants: [name: Lab]":                      "write lab",
		"tenants: [name: self]":                     "choose another name",
		"tenants: [name: a/../b]":                   "not a DNS label",
		"tenants: [name: \u212a]":                   "not a DNS label",
		"tenants: [name: null]":                     "in quotes",
		"tenants: [name: !vault a]":                 "means nothing here",
		tenant + "index:":                           "line 3: index: give a whole number",
		tenant + "index: 010":                       "no leading zero",
		tenant + "index: 1e3":                       "give a whole number",
		tenant + `index: "1"`:                       `not the text "1"`,
		tenant + "max_keys: -1":                     "give a whole number",
		tenant + "auto_ptr: no":                     "give true or false",
		tenant + "networks: 10.0.0.0/8":             "give a list",
		tenant + "networks: [10.0.0.1/8]":           "write 10.0.0.0/8",
		tenant + "networks: [10.0.0.0/7]":           "/8 to /32",
		tenant + "pools: []":                        "give 1 to 16",
		tenant + `entity_ids: ["a,b"]`:              "not an ID",
		tenant + "metadata: {a: 1, a: 2}":           `line 3: "a" is given on line 3 too`,
		tenant + `metadata: {a: "x\ny"}`:            "use one line",
		tenant + "roles: [{name: r, types: [ANY]}]": "not the type of a record",
		tenant + "roles: [{name: r, names: [a*]}]":  "not a pattern",
		"pools: [{name: p, ttl: 1.5s}]":             "whole seconds",
		"pools: [{name: p, retry: 0}]":              "give 1 to",
		"pools: [{name: p, ttl: 99999999999d}]":     "whole seconds",
		"pools: [{name: p, addresses: [0.0.0.0]}]":  "not a server's address",
		"config: {base_url: 'http://u:pw@h/'}":      "no user or password",
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestTextStaysAsItWasTyped(t *testing.T) {
	for _, name := range []string{"no", "010", "1e3", "0x10", "true", "2026-01-01"} {
		site, err := Parse("tenants:\n  - name: " + name + "\n    metadata: {" + name + ": " + name + "}")
		require.NoError(t, err)
		tenant := site.Lists["tenants"][0]
		require.Equal(t, name, tenant.Name)
		require.Equal(t, Of(map[string]string{name: name}), tenant.Fields["metadata"])
	}
}

const whole = `pools:
  - {name: default, ttl: 30d, addresses: ["[::1]:53"], hostmaster: a@b.c, update_server: "h.example:1"}
tenants:
  - name: a
    networks: &n [10.0.0.0/8]
    roles: [{name: r, names: ["**.x"], types: [TYPE1]}]
  - name: b
    allow_update_from: *n
...`

func TestNoFileThatWasCutOffCountsAsComplete(t *testing.T) {
	for end := range len(whole) {
		if site, err := Parse(whole[:end]); err == nil {
			require.False(t, site.Complete, whole[:end])
		}
	}
	for _, tail := range []string{"", "\n", "  \n\n", " # end\n", "\n# end\n\n# really\n"} {
		site, err := Parse(whole + tail)
		require.NoError(t, err)
		require.True(t, site.Complete, "%q", tail)
	}
}

func TestAliasesCannotMultiplyTheWorkWithoutEnd(t *testing.T) {
	role := "&r {name: r, entity_ids: [" + strings.Repeat("a,", 1000) + "]}"
	_, err := Parse("tenants: [&t {name: a, roles: [" + role + strings.Repeat(",*r", 2000) + "]}" + strings.Repeat(",*t", 2000) + "]")
	require.ErrorContains(t, err, "declared on line 1 too")
}

func FuzzWhatIsReadReadsBackTheSame(f *testing.F) {
	f.Add(whole)
	f.Add("config: {domain: A.b., cert_ttl: 1h, base_url: 'http://h/', reserved_names: [X]}\ntenants: &x [*x]")
	f.Add("tenants: [{name: no, index: ~, metadata: {a: '<'}, auto_ptr: TRUE}]")
	f.Fuzz(func(t *testing.T, text string) {
		site, err := Parse(text)
		if err != nil {
			return
		}
		for _, objects := range site.Lists {
			for _, o := range objects {
				require.Regexp(t, `^[a-z0-9-]+$`, o.Name)
				encoded, err := json.Marshal(o.Fields)
				require.NoError(t, err)
				var decoded Fields
				require.NoError(t, json.Unmarshal(encoded, &decoded))
				require.Equal(t, o.Fields, decoded)
			}
		}
	})
}
