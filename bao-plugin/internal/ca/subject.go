package ca

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// Go reads only the name constraints on DNS names, addresses, e-mail and URIs, and passes over the rest unless they are
// critical. OpenSSL applies all of them, critical or not. This file has the rules that Go leaves out.

var (
	oidSubjectAltName  = asn1.ObjectIdentifier{2, 5, 29, 17}
	oidNameConstraints = asn1.ObjectIdentifier{2, 5, 29, 30}
	oidEmailAddress    = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}
)

// The tags of the forms of GeneralName (RFC 5280 section 4.2.1.6).
const (
	formEmail     = 1
	formDNS       = 2
	formDirectory = 4
	formURI       = 6
	formIP        = 7
)

// LeafSubject returns the subject of a server's certificate. commonName may be empty.
func LeafSubject(organization, site, commonName string) pkix.Name {
	return pkix.Name{
		Organization:       []string{organization},
		OrganizationalUnit: []string{site + " Tenant Services"},
		CommonName:         commonName,
	}
}

// ClientSubject returns the subject of a client's certificate. commonName may be empty. A tenant's name is one label in lower
// case, so no form of a DN escapes it, and it is never a server's OU, which has spaces.
func ClientSubject(organization, tenant, commonName string) pkix.Name {
	return pkix.Name{Organization: []string{organization}, OrganizationalUnit: []string{tenant}, CommonName: commonName}
}

// subtree is one name constraint (RFC 5280 section 4.2.1.10).
type subtree struct {
	Base    asn1.RawValue
	Minimum int `asn1:"optional,tag:0"`
	Maximum int `asn1:"optional,tag:1,default:-1"`
}

// constraints is the name constraints of one CA, in every form.
type constraints struct {
	cert                *x509.Certificate
	critical            bool
	subtrees            []subtree
	permitted, excluded []pkix.RDNSequence // Those of the form dirName.
	malformed           bool
}

func readConstraints(cert *x509.Certificate) constraints {
	extension, found := findExtension(cert, oidNameConstraints)
	c := constraints{cert: cert, critical: extension.Critical}
	if !found {
		return c
	}
	var lists struct {
		Permitted []subtree `asn1:"optional,tag:0"`
		Excluded  []subtree `asn1:"optional,tag:1"`
	}
	_, err := asn1.Unmarshal(extension.Value, &lists)
	permitted, permittedErr := directoryNames(lists.Permitted)
	excluded, excludedErr := directoryNames(lists.Excluded)
	c.subtrees = slices.Concat(lists.Permitted, lists.Excluded)
	c.permitted, c.excluded = permitted, excluded
	c.malformed = err != nil || permittedErr != nil || excludedErr != nil
	return c
}

func directoryNames(subtrees []subtree) ([]pkix.RDNSequence, error) {
	var names []pkix.RDNSequence
	for _, s := range subtrees {
		if s.Base.Tag != formDirectory {
			continue
		}
		var name pkix.RDNSequence
		if _, err := asn1.Unmarshal(s.Base.Bytes, &name); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

// checkForm refuses constraints that some clients cannot apply, whatever the names are.
func (c constraints) checkForm() error {
	name := Describe(c.cert)
	if c.malformed {
		return refusal.Invalid("the name constraints of %s are malformed: check them with openssl x509 -text", name)
	}
	for _, s := range c.subtrees {
		if s.Minimum != 0 || s.Maximum != -1 {
			return refusal.Invalid("the name constraints of %s have a minimum or a maximum, which OpenSSL rejects: "+
				"have it signed without them", name)
		}
		if c.critical && !isCommonForm(s.Base.Tag) {
			return refusal.Invalid("the name constraints of %s are critical and hold a dirName, an otherName or another form "+
				"that Go's clients reject: have it signed with constraints on DNS, IP, email and URI alone", name)
		}
	}
	return nil
}

func isCommonForm(tag int) bool {
	return tag == formEmail || tag == formDNS || tag == formURI || tag == formIP
}

// checkLeafSubject refuses a subject that a dirName constraint of the chain rules out.
func (i *Issuer) checkLeafSubject(subject pkix.Name) error {
	for _, c := range i.constraints {
		if c.rulesOutSubject(subject.ToRDNSequence()) {
			return refusal.Invalid("the dirName name constraints of CA %s rule out the subject %s, so OpenSSL would reject the "+
				"certificate: the operator must have the CA signed without them or with a dirName of the O alone, or correct "+
				"organization and site in config", Describe(c.cert), refusal.Quote(subject.String()))
		}
	}
	return nil
}

// checkBelow refuses a CA further down the chain whose own names the constraints rule out.
func (c constraints) checkBelow(below *x509.Certificate) error {
	if bytes.Equal(below.RawSubject, below.RawIssuer) {
		return nil // RFC 5280 section 6.1.3 exempts a CA's own new key.
	}
	ruledOut := func(what string) error {
		return refusal.Invalid("the name constraints of %s rule out %s of %s, so OpenSSL would reject every certificate: "+
			"have it signed with names that they permit, or by a CA without them", Describe(c.cert), what, Describe(below))
	}
	var subject pkix.RDNSequence
	_, err := asn1.Unmarshal(below.RawSubject, &subject)
	if err != nil || c.rulesOutSubject(subject) {
		return ruledOut("by dirName the subject")
	}
	for _, attribute := range below.Subject.Names {
		address, _ := attribute.Value.(string)
		if attribute.Type.Equal(oidEmailAddress) && c.rulesOutEmail(address) {
			return ruledOut("the e-mail address in the subject")
		}
	}
	if slices.ContainsFunc(altNames(below), c.rulesOutAltName) {
		return ruledOut("an alternative name")
	}
	return nil
}

func (c constraints) rulesOutSubject(subject pkix.RDNSequence) bool {
	starts := func(base pkix.RDNSequence) bool {
		return len(base) <= len(subject) && slices.EqualFunc(base, subject[:len(base)], sameRDN)
	}
	return rulesOut(c.permitted, c.excluded, starts, starts)
}

func (c constraints) rulesOutEmail(address string) bool {
	_, host, _ := strings.Cut(strings.ToLower(address), "@")
	covers := func(constraint string) bool {
		if strings.Contains(constraint, "@") {
			return strings.EqualFold(constraint, address)
		}
		base, onlyBelow := splitConstraint(constraint)
		if onlyBelow {
			return strings.HasSuffix(host, "."+base)
		}
		return host == base
	}
	return rulesOut(c.cert.PermittedEmailAddresses, c.cert.ExcludedEmailAddresses, covers, covers)
}

// rulesOutAltName leaves the common forms to Go. OpenSSL rejects a name of a rarer form if that form is constrained at all.
func (c constraints) rulesOutAltName(name asn1.RawValue) bool {
	if name.Tag == formDirectory {
		var directory pkix.RDNSequence
		_, err := asn1.Unmarshal(name.Bytes, &directory)
		return err != nil || c.rulesOutSubject(directory)
	}
	return !isCommonForm(name.Tag) && slices.ContainsFunc(c.subtrees, func(s subtree) bool { return s.Base.Tag == name.Tag })
}

func altNames(cert *x509.Certificate) []asn1.RawValue {
	var names []asn1.RawValue
	if extension, found := findExtension(cert, oidSubjectAltName); found {
		_, _ = asn1.Unmarshal(extension.Value, &names) // Go has parsed it with the certificate.
	}
	return names
}

func sameRDN(a, b pkix.RelativeDistinguishedNameSET) bool {
	return slices.EqualFunc(a, b, func(a, b pkix.AttributeTypeAndValue) bool {
		first, firstIsText := a.Value.(string)
		second, secondIsText := b.Value.(string)
		return a.Type.Equal(b.Type) && firstIsText && secondIsText && canonical(first) == canonical(second)
	})
}

// canonical is the form in which OpenSSL compares the parts of names. It folds case and spaces in ASCII only.
func canonical(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n\v\f\r", r) })
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, strings.Join(words, " "))
}

func findExtension(cert *x509.Certificate, oid asn1.ObjectIdentifier) (pkix.Extension, bool) {
	for _, extension := range cert.Extensions {
		if extension.Id.Equal(oid) {
			return extension, true
		}
	}
	return pkix.Extension{}, false
}
