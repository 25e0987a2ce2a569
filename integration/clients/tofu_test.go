package clients_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// tofuRecords is what the page and testdata/records.tf declare.
func tofuRecords(n int) []string {
	host := fmt.Sprintf("host%d", n)
	lines := []string{
		"api 300 A 10.20.129.10",
		fmt.Sprintf("*.apps 0 A 10.20.129.%d", n),
		"*.apps 0 A 10.20.129.100",
		fmt.Sprintf("api 300 AAAA 2001:db8::%d", n),
		"www 300 CNAME " + host,
		"_sip._tcp 300 SRV 10 5 5060 " + host,
		"@ 300 MX 10 " + host,
		"lab 300 NS " + host,
		"lab 300 NS ns.elsewhere.example.",
		"10." + reverse + " 300 PTR " + host,
	}
	for i := range 8 {
		lines = append(lines, fmt.Sprintf("large 300 TXT %0200d", n+i))
	}
	return lines
}

func TestOpenTofuSeesNoDriftAndRestoresEveryName(t *testing.T) {
	t.Parallel()
	program, provider := tool.FindTofu(t, "dns")
	w := newWorld(t)
	records, err := os.ReadFile("testdata/records.tf")
	require.NoError(t, err)
	w.write("records.tf", string(records))
	w.write("main.tf", w.configuration("OpenTofu and Terraform", w.tenant.Key))
	// With an override and no other way to install, tofu needs no init and asks no registry.
	w.write("tofurc", fmt.Sprintf("provider_installation {\n dev_overrides {\n \"hashicorp/dns\" = %q\n }\n}\n", provider))
	tofu := func(n int, args ...string) string {
		t.Helper()
		env := []string{
			"TF_CLI_CONFIG_FILE=tofurc", "CHECKPOINT_DISABLE=1", "TF_VAR_tsig_secret=" + w.tenant.Key.Secret, fmt.Sprintf("TF_VAR_n=%d", n),
		}
		return w.run(env, program, append(args, "-no-color", "-input=false")...)
	}
	apply := func(n int, summary string) {
		t.Helper()
		require.Contains(t, tofu(n, "apply", "-auto-approve"), summary)
		w.holds(tofuRecords(n)...)
	}
	const allNew = "9 added, 0 changed, 0 destroyed"

	apply(1, allNew)
	apply(2, "0 added, 8 changed, 0 destroyed")
	require.Contains(t, tofu(2, "plan", "-detailed-exitcode"), "No changes.")
	w.unchangedBy(func() { apply(2, "0 added, 0 changed, 0 destroyed") })

	tofu(2, "destroy", "-auto-approve")
	w.holds()
	apply(2, allNew)

	w.onboardAgain()
	apply(2, allNew)
	w.loseData()
	apply(2, allNew)

	// The exported provider takes the place of the page's.
	_, resource, _ := strings.Cut(w.configuration("OpenTofu and Terraform", w.tenant.Key), "\nresource ")
	w.write("main.tf", w.export("terraform")+"resource "+resource)
	w.awaitFeed()
	apply(1, "0 added, 8 changed, 0 destroyed")
	require.Contains(t, w.history(), "key="+importedName)
}
