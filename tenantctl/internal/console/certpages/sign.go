package certpages

import (
	"encoding/base64"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/certificates"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

var (
	signPage   = parsePage("sign.html")
	signedPage = parsePage("signed.html")
)

// showSign starts with an empty request, so that no link can offer somebody else's key for signing.
func showSign(r *web.Request) error {
	r.Form.Set("csr")
	return renderSign(r)
}

func renderSign(r *web.Request) error { return r.Render(signPage, "Sign a request", nil) }

func checkSign(r *web.Request) error {
	request := readSign(r)
	if !r.Form.OK() {
		return r.AnswerCheck("")
	}
	if request.Usage == api.UsageClient {
		return r.AnswerCheck("This asks for the client " + certificates.IdentityPrefix(r.Tenant) + request.Labels[0] + ".")
	}
	var names []string
	for _, label := range request.Labels {
		names = append(names, strings.TrimPrefix(label+"."+request.Zone, "@."))
	}
	return r.AnswerCheck("This asks for " + strings.Join(slices.Concat(names, request.IPSANs), ", ") + ".")
}

func sign(r *web.Request) error {
	request := readSign(r)
	if !r.Form.OK() {
		return renderSign(r)
	}
	engine, err := r.Session.Engine(r.Context())
	if err != nil {
		return err
	}
	signed, err := engine.Sign(r.Context(), request)
	if api.CodeOf(err) == api.CodeKeyCompromised {
		r.Form.Refuse("csr", err)
		return renderSign(r)
	}
	if err != nil {
		r.Form.RefuseByPrefix(err, map[string]string{"csr": "csr", "labels": "names", "ip_sans": "names", "zone": "names", "ttl": "ttl"})
		return renderSign(r)
	}
	if r.Visitor.Workload {
		return showSigned(r, signed)
	}
	message := "The certificate is signed. Download its full chain for the host that has the key."
	if signed.Reused {
		message = "This key has a certificate for these names already, so here is that one."
	}
	return r.Redirect(r.URL("/certificates/"+bareSerial(signed.SerialNumber)), message)
}

// readSign refuses each field that is wrong. It leaves nothing in the form that could be a private key: what is shown
// again of the pasted text is only a request that was read from it.
func readSign(r *web.Request) api.SignRequest {
	form := r.Form
	dropPrivateKey(form, "names")
	csr, err := certificates.ParseCSR(form.Get("csr"))
	form.Set("csr")
	if err != nil {
		form.Refuse("csr", err)
		return api.SignRequest{}
	}
	form.Set("csr", pemtext.Encode("CERTIFICATE REQUEST", csr.Raw))

	words := form.List("names")
	if len(words) == 0 {
		words = certificates.NamesIn(csr)
	}
	if len(words) == 0 {
		form.Refuse("names", fault.Usage("the request holds no name: give one here, such as www"))
		return api.SignRequest{}
	}
	makeRequest := certificates.SignRequest
	if form.Get("usage") == string(api.UsageClient) {
		makeRequest = certificates.ClientSignRequest
	}
	request, err := makeRequest(r.Tenant, csr.Raw, words)
	form.Refuse("names", err)
	if text := form.Get("ttl"); text != "" {
		lifetime, err := time.ParseDuration(text)
		if err != nil || lifetime < time.Second {
			form.Refuse("ttl", fault.Usage("choose one of the lifetimes that are offered"))
		}
		request.TTL = api.SecondsOf(lifetime)
	}
	return request
}

// dropPrivateKey is for a field for names, into which a key can be pasted by a slip.
func dropPrivateKey(form *web.Form, field string) {
	if certificates.HoldsPrivateKey(strings.Join(form.Values[field], " ")) {
		form.Set(field)
		form.Refuse(field, fault.Usage("this was a private key, which was neither kept nor passed on: give names here"))
	}
}

type signedData struct {
	api.Signed
	FullChain, FileName string
	// File holds the chain itself, because a workload cannot read its certificate again.
	File template.URL
}

func showSigned(r *web.Request, signed api.Signed) error {
	chain := fullChain(signed.Certificate, signed.CAChain)
	file := "data:" + pemType + ";base64," + base64.StdEncoding.EncodeToString([]byte(chain))
	title := slices.Concat(signed.Names, signed.URISANs)[0]
	data := signedData{signed, chain, fileName(title, "fullchain.pem"), template.URL(file)} //nolint:gosec // It is base64.
	return r.Render(signedPage, title, data)
}
