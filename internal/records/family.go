package records

import (
	"strings"

	"github.com/miekg/dns"
)

// family is shared by a name and the names such as _owner.name that describe it, or were tied to it. They change together.
func (d *Draft) family(n *node) place {
	if family, tied := d.ties[n.place]; tied {
		return family
	}
	if strings.HasPrefix(n.name, "_") && n.name != n.zone {
		return place{n.zone, parent(n.name)}
	}
	return n.place
}

// Tie puts the changes to a companion, such as a marker's name, into the same update as those to a name of the same zone.
func (d *Draft) Tie(companion, name string) error {
	n, err := d.find(name)
	if err != nil {
		return err
	}
	d.ties[place{n.zone, dns.CanonicalName(companion)}] = d.family(n)
	return nil
}

// Detach makes a name such as _dmarc.NAME change by itself, and not as one that describes NAME. Its own TXT records are then not
// taken for markers, if it has companions. Call it before Tie.
func (d *Draft) Detach(name string) error {
	n, err := d.find(name)
	if err != nil {
		return err
	}
	d.ties[n.place] = n.place
	return nil
}
