package certpages

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

const pemType = "application/x-pem-file"

var certificatePage = parsePage("certificate.html")

type certificateData struct {
	Row
	Issuer, Fingerprint string
	FullChain           string
}

func readCertificate(r *web.Request, serial string) (api.Certificate, error) {
	engine, err := r.Session.Engine(r.Context())
	if err != nil {
		return api.Certificate{}, err
	}
	cert, err := engine.Certificate(r.Context(), serial)
	if api.CodeOf(err) == api.CodeNotFound {
		return cert, web.NotFound("The tenant has no certificate with that serial number. One that has ended is kept for a week at most.")
	}
	return cert, err
}

func show(r *web.Request) error {
	cert, err := readCertificate(r, r.PathValue("serial"))
	if err != nil {
		return err
	}
	leaf, err := keypair.ParseLeaf(cert.Certificate)
	if err != nil {
		return err
	}
	entry, err := withRenewal(r, cert)
	if err != nil {
		return err
	}
	data := certificateData{
		Row: rowOf(entry, time.Now()), Issuer: leaf.Issuer.CommonName, FullChain: fullChain(cert.Certificate, cert.CAChain),
		Fingerprint: strings.ReplaceAll(fmt.Sprintf("% x", sha256.Sum256(leaf.Raw)), " ", ":"),
	}
	return r.Render(certificatePage, data.Title, data)
}

// withRenewal finds out when a certificate is due, which only the inventory says. Its end narrows the search to a few.
func withRenewal(r *web.Request, cert api.Certificate) (api.InventoryEntry, error) {
	entry := api.InventoryEntry{Certificate: cert}
	engine, err := r.Session.Engine(r.Context())
	if err != nil {
		return entry, err
	}
	query := api.InventoryQuery{Search: cert.SerialNumber, EndsFrom: cert.Expiration, EndsBefore: cert.Expiration + 1, Limit: 1}
	inventory, err := engine.Inventory(r.Context(), query)
	if len(inventory.Certificates) > 0 {
		entry.RenewAt = inventory.Certificates[0].RenewAt
	}
	return entry, err
}

func download(r *web.Request) error {
	cert, err := readCertificate(r, r.PathValue("serial"))
	if err != nil {
		return err
	}
	file := r.PathValue("file")
	text, known := map[string]string{
		"fullchain.pem": fullChain(cert.Certificate, cert.CAChain),
		"cert.pem":      joinPEM(cert.Certificate),
		"chain.pem":     joinPEM(cert.CAChain...),
	}[file]
	if !known {
		return web.NotFound("A certificate has the files fullchain.pem, cert.pem and chain.pem.")
	}
	return r.Download(fileName(rowOf(api.InventoryEntry{Certificate: cert}, time.Now()).Title, file), pemType, []byte(text))
}

// fullChain is what a server presents: the certificate, and then its CAs without the root.
func fullChain(certificate string, chain []string) string {
	return joinPEM(certificate) + joinPEM(chain...)
}

func joinPEM(blocks ...string) string {
	var text strings.Builder
	for _, block := range blocks {
		text.WriteString(strings.TrimSpace(block) + "\n")
	}
	return text.String()
}

// fileName leaves out the characters of wildcards and addresses that some file systems refuse. Of a client's URI it keeps the label.
func fileName(title, file string) string {
	if strings.Contains(title, "/") {
		title = path.Base(title) + "-client"
	}
	return strings.NewReplacer("*", "_", ":", "_").Replace(title) + "-" + file
}
