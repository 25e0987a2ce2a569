package issuers

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const setSigned = "intermediate/set-signed"

// recipe is how openssl makes a root, a site CA and the engine's CA. The zero recipe gives a plain chain.
type recipe struct {
	// root, site and own are further extensions of each certificate.
	root, site, own string
	siteSubject     string
	// siteKey is a command that makes the site CA's key, and signing is that CA's options when it signs.
	siteKey, signing string
	// renewed is the extensions of a second certificate for the site CA's key, which is sent in place of the first.
	renewed string
}

// chain is the PEM of what a recipe has made.
type chain struct{ root, site, own string }

const (
	caExtensions = "basicConstraints = critical, CA:TRUE\nkeyUsage = critical, keyCertSign, cRLSign\n"
	// directories is the names that a recipe's dirName can refer to.
	directories = `
[example]
O = Example
[example_in_capitals]
O = " EXAMPLE "
[other]
O = Other
[germany]
C = DE
1.O = Example
[ca_unit]
O = Example
OU = Mobile Site
[tenant_unit]
O = Example
OU = Mobile Tenant Services
[one_host]
O = Example
OU = Mobile Tenant Services
CN = admin.tdemo.mobile.example.net
`
	ownSubject = "/O=Example/OU=Mobile Site/CN=Held"
)

// certify has openssl sign a certificate for a key. The signer is a certificate and its key, or empty for a root.
func certify(t *testing.T, key, subject, extensions, signer, options string) string {
	t.Helper()
	dir := folder(t,
		map[string]string{"key": key, "signer": signer, "extensions": "[wanted]\n" + extensions + "\n" + directories})
	tool.OpenSSL(t, dir, "req", "-new", "-key", "key", "-subj", subject, "-out", "csr")
	command := "x509 -req -in csr -days 30 -extfile extensions -extensions wanted -out cert "
	if signer == "" {
		command += "-signkey key "
	} else {
		command += "-CA signer -CAkey signer "
	}
	tool.OpenSSL(t, dir, strings.Fields(command+options)...)
	return tool.OpenSSL(t, dir, "x509", "-in", "cert") + "\n"
}

func (r recipe) make(t *testing.T, ownKey string) chain {
	t.Helper()
	rootKey, siteKey := openssl(t, makeEC, nil), openssl(t, cmp.Or(r.siteKey, makeEC), nil)
	siteSubject := cmp.Or(r.siteSubject, "/O=Example/CN=Site")
	var c chain
	c.root = certify(t, rootKey, "/O=Example/CN=Root", caExtensions+r.root, "", "")
	c.site = certify(t, siteKey, siteSubject, caExtensions+r.site, c.root+rootKey, "")
	c.own = certify(t, ownKey, ownSubject, caExtensions+r.own, c.site+siteKey, r.signing)
	if r.renewed != "" {
		c.site = certify(t, siteKey, siteSubject, caExtensions+r.renewed, c.root+rootKey, "")
	}
	return c
}

// clientsVerdict returns why OpenSSL or Go rejects a server's certificate under the chain, or nil.
func (c chain) clientsVerdict(t *testing.T, leafPEM string) error {
	t.Helper()
	dir := folder(t, map[string]string{"root": c.root, "chain": c.own + c.site, "leaf": leafPEM})
	said, ok := tool.TryOpenSSL(t, dir,
		strings.Fields("verify -purpose sslserver -auth_level 2 -CAfile root -untrusted chain leaf")...)
	if !ok {
		return errors.New(said)
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM([]byte(c.root))
	options.Intermediates.AppendCertsFromPEM([]byte(c.own + c.site))
	block, _ := pem.Decode([]byte(leafPEM))
	leaf, err := x509.ParseCertificate(block.Bytes)
	require.NoError(t, err)
	_, err = leaf.Verify(options)
	return err
}

// Each chain is judged by the clients too. The test holds the CA's key, so it can sign for them what the engine would not.
func TestAChainIsAcceptedOnlyIfClientsVerifyWhatItSigns(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	tenant, key, leafKey := stacktest.Onboard(t, s, "tdemo", nil), openssl(t, makeEC, nil), openssl(t, makeEC, nil)
	csr, name := csrFor(t, leafKey, "/"), "api.tdemo."+stack.Domain
	plain := recipe{}.make(t, key)
	write(t, s.Operator, importCA, fields{"pem_bundle": key + plain.own})

	const (
		permit   = "nameConstraints = permitted;"
		exclude  = "nameConstraints = excluded;"
		upn      = "otherName:1.3.6.1.4.1.311.20.2.3;UTF8:"
		pss      = "-sha256 -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:"
		accepted = ""
		// openssl has no syntax for this: the DNS name net, with a maximum of 5.
		withMaximum = "2.5.29.30 = DER:300ca00a300882036e6574810105"
	)
	for what, c := range map[string]struct {
		recipe
		cause string
	}{
		"plain":                        {recipe{}, accepted},
		"dirName of the organization":  {recipe{root: permit + "dirName:example"}, accepted},
		"dirName in other spelling":    {recipe{site: permit + "dirName:example_in_capitals"}, accepted},
		"dirName of both units":        {recipe{site: permit + "dirName:ca_unit, permitted;dirName:tenant_unit"}, accepted},
		"dirName excludes another":     {recipe{site: exclude + "dirName:other"}, accepted},
		"dirName of another":           {recipe{own: permit + "dirName:other"}, "dirName name constraints"},
		"dirName with a country":       {recipe{own: permit + "dirName:germany"}, "dirName name constraints"},
		"dirName of the CA alone":      {recipe{site: permit + "dirName:ca_unit"}, "dirName name constraints"},
		"dirName of one host":          {recipe{own: permit + "dirName:one_host"}, "dirName name constraints"},
		"dirName excludes the tenants": {recipe{root: exclude + "dirName:tenant_unit"}, "dirName name constraints"},
		"dirName of the tenants alone": {recipe{site: permit + "dirName:tenant_unit"}, `by dirName the subject of "Held"`},
		"dirName rules out the site CA": {recipe{root: permit + "dirName:example", siteSubject: "/O=Other/CN=Site"},
			`the subject of "Site"`},
		"critical dirName": {recipe{site: "nameConstraints = critical, permitted;dirName:example"},
			"critical and hold a dirName"},
		"otherName and RID": {recipe{site: permit + upn + "example.net, permitted;RID:1.2.3"}, accepted},
		"critical RID":      {recipe{site: "nameConstraints = critical, permitted;RID:1.2.3"}, "critical and hold"},
		"email, URI and IP": {recipe{site: permit + "email:example.org, excluded;URI:.org, excluded;IP:0.0.0.0/0.0.0.0"}, accepted},
		"a permitted email in a subject": {recipe{root: permit + "email:.org", siteSubject: "/CN=Site/emailAddress=ca@pki.org"},
			accepted},
		"another email in a subject": {recipe{root: permit + "email:example.org",
			siteSubject: "/CN=Site/emailAddress=ca@pki.org"}, "e-mail address"},
		"a CA's own DNS name": {recipe{site: permit + "DNS:" + stack.Domain,
			own: "subjectAltName = DNS:ca.example.org"}, "ca.example.org"},
		"a CA's own otherName": {recipe{site: permit + upn + "example.net",
			own: "subjectAltName = " + upn + "ca@example.net"}, "an alternative name"},
		"a CA's own dirName": {recipe{site: permit + "dirName:example", own: "subjectAltName = dirName:other"},
			"an alternative name"},
		"a maximum":                   {recipe{site: withMaximum}, "a minimum or a maximum"},
		"non-critical DNS of another": {recipe{root: permit + "DNS:example.org"}, "exclude the domain"},

		"policies":          {recipe{site: "certificatePolicies = 1.2.3\ninhibitAnyPolicy = 0"}, accepted},
		"a policy required": {recipe{own: "policyConstraints = requireExplicitPolicy:0"}, "require a certificate policy"},
		"required just in time": {recipe{site: "policyConstraints = critical, requireExplicitPolicy:2"},
			"require a certificate policy"},
		"required further down":   {recipe{site: "policyConstraints = critical, requireExplicitPolicy:3"}, accepted},
		"required by the root":    {recipe{root: "policyConstraints = requireExplicitPolicy:0"}, accepted},
		"serverAuth among others": {recipe{site: "extendedKeyUsage = clientAuth, serverAuth"}, accepted},
		"any usage":               {recipe{site: "extendedKeyUsage = anyExtendedKeyUsage"}, "rules out server certificates"},
		"a root for clients":      {recipe{root: "extendedKeyUsage = clientAuth"}, "rules out server certificates"},
		"a root's path length":    {recipe{root: "basicConstraints = critical, CA:TRUE, pathlen:1"}, "pathlen:1"},
		"a renewed parent":        {recipe{renewed: "subjectKeyIdentifier = hash"}, accepted},
		"another serial number": {recipe{own: "authorityKeyIdentifier = keyid, issuer:always", renewed: "#"},
			"authority key identifier"},
		"the same serial number":   {recipe{own: "authorityKeyIdentifier = keyid, issuer:always"}, accepted},
		"another key identifier":   {recipe{renewed: "subjectKeyIdentifier = 0102"}, "authority key identifier"},
		"a short RSA key":          {recipe{siteKey: "genrsa 1024"}, "RSA key of 1024 bits"},
		"SHA-1":                    {recipe{signing: "-sha1"}, "which clients reject"},
		"SHA-224":                  {recipe{signing: "-sha224"}, "the algorithm 1.2.840.10045.4.3.1"},
		"PSS with a common salt":   {recipe{siteKey: makeRSA, signing: pss + "digest"}, accepted},
		"PSS with the widest salt": {recipe{siteKey: makeRSA, signing: pss + "max"}, "rsa_pss_saltlen:digest"},
		"a key for PSS alone":      {recipe{siteKey: "genpkey -algorithm rsa-pss", signing: pss + "digest"}, "RSA-PSS alone"},
	} {
		t.Run(what, func(t *testing.T) {
			made := c.make(t, key)
			all := made.own + made.site + made.root
			if c.cause == accepted {
				write(t, s.Operator, importCA, fields{"pem_bundle": key + all})
				write(t, s.Operator, setSigned, fields{"certificate": all})
				leaf := write(t, tenant.Login, "sign", fields{"csr": csr, "labels": "api"})
				require.NoError(t, made.clientsVerdict(t, leaf.Text("certificate")))
				return
			}
			require.Contains(t, refusal(t, s.Operator, importCA, fields{"pem_bundle": key + all}), c.cause)
			require.Contains(t, refusal(t, s.Operator, setSigned, fields{"certificate": all}), c.cause)
			extensions := "extendedKeyUsage = serverAuth\nsubjectAltName = DNS:" + name
			leaf := certify(t, leafKey, "/O=Example/OU=Mobile Tenant Services/CN="+name, extensions, made.own+key, "")
			require.Error(t, made.clientsVerdict(t, leaf), "the engine refuses a chain that the clients take")
		})
	}

	alone := recipe{siteKey: makeRSA, signing: pss + "max"}.make(t, key).own
	require.Contains(t, refusal(t, s.Operator, setSigned, fields{"certificate": alone}), "RSA-PSS")
}

func TestSignRefusesASubjectThatTheChainRulesOut(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	tenant, key, csr := stacktest.Onboard(t, s, "tdemo", nil), openssl(t, makeEC, nil), newCSR(t)
	made := recipe{site: "nameConstraints = permitted;dirName:example, excluded;dirName:one_host"}.make(t, key)
	write(t, s.Operator, importCA, fields{"pem_bundle": key + made.own + made.site})
	sign(t, tenant, csr, "api")
	require.Contains(t, refusal(t, tenant.Login, "sign", fields{"csr": csr, "labels": "admin"}), "dirName name constraints")

	write(t, s.Operator, "config", fields{"organization": "Renamed"})
	require.Contains(t, refusal(t, tenant.Login, "sign", fields{"csr": csr, "labels": "api"}), "dirName name constraints")
}

func TestTheEngineMakesACAKeyOnEitherCurve(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	tenant, ca := stacktest.Onboard(t, s, "tdemo", nil), newSiteCA(t)
	write(t, s.Operator, "config", fields{"base_url": mountURL(s)})
	for bits, algorithm := range map[int]x509.SignatureAlgorithm{256: x509.ECDSAWithSHA256, 384: x509.ECDSAWithSHA384} {
		csr := write(t, s.Operator, "intermediate/generate/internal", fields{"key_type": "ec", "key_bits": bits}).Text("csr")
		require.Contains(t, openssl(t, "req -in csr -noout -text", map[string]string{"csr": csr}), fmt.Sprint("P-", bits))
		issuer, err := ca.Sign(csr)
		require.NoError(t, err)
		write(t, s.Operator, setSigned, fields{"certificate": siteca.PEM(issuer, ca.Site)})
		leaf, _ := sign(t, tenant, newCSR(t), "api")
		require.Equal(t, algorithm, leaf.SignatureAlgorithm)
		require.Contains(t, verdict(t, ca, leaf, follow(t, s, leaf)), valid)
	}
}
