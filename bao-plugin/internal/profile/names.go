package profile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/dnsname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

const maxNames = 100

// wantedNames returns the names that the input asks for, in its order and without repeats.
func wantedNames(in Input, zone dnsname.Name) ([]dnsname.Name, error) {
	fullNames := in.AltNames
	if in.CommonName != "" {
		fullNames = append([]string{in.CommonName}, fullNames...)
	}
	switch {
	case len(in.Labels) > 0 && len(fullNames) > 0:
		return nil, refusal.Invalid("both labels and common_name or alt_names were sent: send labels alone, or full names alone")
	case len(in.Labels) > 0:
		return collect("labels", in.Labels, zone, fromLabel)
	case len(fullNames) > 0:
		return collect("common_name or alt_names", fullNames, zone, fromFullName)
	}
	return nil, refusal.Invalid("no name was asked for, and names in the CSR are not read: send labels, such as labels=api for api.%s", zone)
}

func collect(field string, texts []string, zone dnsname.Name, parse func(string, dnsname.Name) (dnsname.Name, error)) ([]dnsname.Name, error) {
	tooMany := func() error {
		return refusal.Invalid("%s: a certificate holds at most %d names: split them between certificates", field, maxNames)
	}
	if len(texts) > 2*maxNames { // The slack is for repeats, such as a CN that is also among the alternative names.
		return nil, tooMany()
	}
	var names []dnsname.Name
	for _, text := range texts {
		if strings.Contains(text, "*") {
			return nil, refusal.Invalid("%s: %s is a wildcard, which is not signed: list each name", field, refusal.Quote(text))
		}
		name, err := parse(text, zone)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > maxNames {
		return nil, tooMany()
	}
	return names, nil
}

func fromLabel(label string, zone dnsname.Name) (dnsname.Name, error) {
	switch {
	case label == "@":
		return dnsname.Name{}, apexRefusal(zone)
	case strings.Contains(label, "."):
		return dnsname.Name{}, refusal.Invalid("%s holds a dot: send one label, such as api for api.%s", refusal.Quote(label), zone)
	}
	return zone.Child(label)
}

// fromFullName accepts exactly the names that fromLabel can build.
func fromFullName(text string, zone dnsname.Name) (dnsname.Name, error) {
	name, err := dnsname.Parse(text)
	if err != nil {
		return dnsname.Name{}, err
	}
	switch depth := name.Below(zone); {
	case depth < 0:
		return dnsname.Name{}, refusal.Invalid("%s is outside the tenant's zone: ask for a name such as api.%s", name, zone)
	case depth == 0:
		return dnsname.Name{}, apexRefusal(zone)
	case depth > 1:
		return dnsname.Name{}, refusal.Invalid("%s is more than one label below the tenant's zone: ask for a name such as api.%s", name, zone)
	}
	return name, nil
}

func apexRefusal(zone dnsname.Name) error {
	return refusal.Invalid("the zone's apex, %s, is not signed: ask for a name below it, such as www.%s", zone, zone)
}
