package certpages

import (
	"crypto/x509"
	"errors"

	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
	"github.com/tenantzone/tenantzone/tenantctl/internal/clienttrust"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var clientsPage = parsePage("clients.html")

type clientsData struct {
	// CA is nil if the site has none.
	CA             *x509.Certificate
	IdentityPrefix string
}

func fetchClientCA(r *web.Request) (clienttrust.Published, error) {
	client, err := r.Session.Client()
	if err != nil {
		return clienttrust.Published{}, err
	}
	return clienttrust.Fetch(r.Context(), client, nil)
}

func showClients(r *web.Request) error {
	data := clientsData{IdentityPrefix: certificates.IdentityPrefix(r.Tenant)}
	published, err := fetchClientCA(r)
	switch {
	case err == nil:
		data.CA = published.CAs[0]
	case !errors.Is(err, clienttrust.ErrNoCA):
		return err
	}
	return r.Render(clientsPage, "Certificates", data)
}

func downloadClientCA(r *web.Request) error {
	published, err := fetchClientCA(r)
	if errors.Is(err, clienttrust.ErrNoCA) {
		return web.NotFound("The site has no client CA.")
	}
	if err != nil {
		return err
	}
	file := r.PathValue("file")
	text, known := map[string]string{clienttrust.CAFile: published.CAText(), clienttrust.CRLFile: published.CRLText()}[file]
	if !known {
		return web.NotFound("The client CA has the files client-ca.pem and client-crl.pem.")
	}
	return r.Download(file, pemType, []byte(text))
}
