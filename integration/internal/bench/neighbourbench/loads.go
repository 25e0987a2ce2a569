package neighbourbench

import "context"

// load is one way to be loud.
type load struct {
	name    string
	workers int
	// prepare gives the tenant what the load needs, and returns the step that each worker repeats.
	prepare func(context.Context, *loudTenant) (step, error)
}

var loads = []load{
	{"records", 8, largeRecords},
	{"zone-churn", 4, zoneChurn},
	{"revoke", 16, signAndRevoke},
	{"large-keys", 1, largeKeys},
	{"empty-zone", 1, emptyZone},
	{"rotate", mostWorkers, rotateKeys},
	{"sign", mostWorkers, signFlood},
	{"creds", mostWorkers, credsFlood},
	{"acme", 64, acmeFlood},
	{"crl", 16, revokeAndFetchCRL},
	{"list", 8, listCertificates},
	{"updates", 64, largeUpdates},
	{"transfers", 8, transfers},
}

// LoadNames returns the names of the loads, in the order in which they run.
func LoadNames() []string {
	var names []string
	for _, l := range loads {
		names = append(names, l.name)
	}
	return names
}
