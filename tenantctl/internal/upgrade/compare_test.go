package upgrade

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/install"
)

const (
	keptRule    = "path \"kept\" {\n  capabilities = [\"read\"]\n}\n"
	wideRule    = "path \"changed\" {\n  capabilities = [\"read\", \"list\"]\n}\n"
	narrowRule  = "path \"changed\" {\n  capabilities = [\"read\"]\n}\n"
	droppedRule = "path \"dropped\" {\n  capabilities = [\"read\"]\n}\n"
	addedRule   = "path \"added\" {\n  capabilities = [\"read\"]\n}\n"

	earlierText = keptRule + wideRule + droppedRule
	presentText = keptRule + narrowRule + addedRule
)

var example = knownPolicy{install.Policy{Name: "example", Text: presentText}, []string{earlierText}}

func TestOnlyAPolicyWithoutEditsIsWritten(t *testing.T) {
	allChanges := addedRule + "\n" + narrowRule + "\n# Take out the rule for \"dropped\"."
	for name, c := range map[string]struct {
		stored string
		state  PolicyState
		lacks  string
	}{
		"none":                {"", PolicyAbsent, ""},
		"the present one":     {presentText, PolicyCurrent, ""},
		"the earlier one":     {earlierText, PolicyUpdated, ""},
		"with CRLF":           {strings.ReplaceAll(earlierText, "\n", "\r\n\r\n"), PolicyUpdated, ""},
		"with a comment":      {"# ours\n" + earlierText, PolicyBehind, allChanges},
		"with a rule less":    {wideRule + droppedRule, PolicyBehind, allChanges},
		"mended by hand":      {narrowRule + addedRule + `path "own" { capabilities = ["read"] }`, PolicyEdited, ""},
		"the new path denied": {narrowRule + `path "added" { capabilities = ["deny"] }`, PolicyEdited, ""},
		"in JSON":             {`{"path": {"changed": {"capabilities": ["read"]}}}`, PolicyBehind, strings.TrimSpace(addedRule)},
	} {
		change, err := example.compare(c.stored)
		require.NoError(t, err, name)
		require.Equal(t, c.state, change.State, name)
		require.Equal(t, c.lacks, change.Lacks, name)
	}
}

func TestThePoliciesOfEachReleaseAreKnownUnderAnotherMount(t *testing.T) {
	builtIn, err := install.NewPolicies("dns/site", "approle")
	require.NoError(t, err)
	known := knownPolicies(builtIn, []string{"dns-site-dns", "dns-site-dns.edge", "dns-site-metrics", "dns-site-onboarding", "default"})
	require.Len(t, known, 6)
	for _, policy := range known {
		require.NotEmpty(t, policy.earlier, policy.Name)
		for _, text := range policy.earlier {
			change, err := policy.compare(text)
			require.NoError(t, err)
			require.Contains(t, []PolicyState{PolicyCurrent, PolicyUpdated}, change.State)
			require.NotContains(t, text, `"tenant-pki`)
		}
	}
	require.NotContains(t, known[5].Text+known[5].earlier[0], "feed/+")
}

func FuzzOnlyAKnownTextIsWrittenOver(f *testing.F) {
	for _, seed := range []string{earlierText, presentText, `{"path": {"a": {}}}`, `path = 1`, `path "a" "b" {}`, "{"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stored string) {
		change, err := example.compare(stored)
		if err == nil && change.IsToWrite() {
			require.Equal(t, strings.Fields(earlierText), strings.Fields(stored))
		}
	})
}
