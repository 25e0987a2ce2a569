package acme

import (
	"net/mail"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

const (
	maxContacts = 10
	maxContact  = 320
)

// Status is the state of an account, an order or an authorization (RFC 8555 section 7.1.6).
type Status string

// The states that occur where there are no challenges.
const (
	Ready       Status = "ready"
	Valid       Status = "valid"
	Invalid     Status = "invalid"
	Deactivated Status = "deactivated"
)

// AccountRequest asks for an account, or changes one (RFC 8555 section 7.3).
type AccountRequest struct {
	// Contact is nil if the request leaves it as it is.
	Contact            []string `json:"contact"`
	Status             Status   `json:"status"`
	OnlyReturnExisting bool     `json:"onlyReturnExisting"`
	Binding            Envelope `json:"externalAccountBinding"`
}

// Account reads the payload as an AccountRequest.
func (p Payload) Account() (AccountRequest, error) {
	var request AccountRequest
	err := decode("the payload", p, &request)
	return request, err
}

// CheckContact refuses contacts that are not plain mail addresses.
func (r AccountRequest) CheckContact() error {
	if len(r.Contact) > maxContacts {
		return InvalidContact.Because("there are %d contacts: send at most %d", len(r.Contact), maxContacts)
	}
	for _, contact := range r.Contact {
		text, isMail := strings.CutPrefix(contact, "mailto:")
		if !isMail {
			return UnsupportedContact.Because("contact %s is not a mailto: URL: send one, or no contact", refusal.Quote(contact))
		}
		address, err := mail.ParseAddress(text)
		if err != nil || address.Address != text || len(text) > maxContact || strings.Contains(text, "?") {
			return InvalidContact.Because("contact %s is not one mail address: write it like mailto:ops@example.net",
				refusal.Quote(contact))
		}
	}
	return nil
}

// Binding is an external account binding whose MAC is yet to be checked (RFC 8555 section 7.3.4).
type Binding struct{ jws *JWS }

// ParseBinding reads the binding of a request that has arrived at url.
func (r AccountRequest) ParseBinding(url string) (Binding, error) {
	if r.Binding == nil {
		return Binding{}, ExternalAccountRequired.Because("an account needs an external account binding: " +
			"write self/acme-eab, and give the client its id and key")
	}
	jws, err := parseInner("externalAccountBinding", r.Binding, url, macAlgorithms)
	if err == nil && jws.KeyID == "" {
		err = Malformed.Because("externalAccountBinding has no kid: send the id from acme-eab")
	}
	return Binding{jws}, err
}

// ID names the secret.
func (b Binding) ID() string { return b.jws.KeyID }

// BadBinding is the one answer to credentials that do not work, so that it tells a stranger nothing.
func BadBinding() *Problem {
	return Unauthorized.Because("the external account binding is unknown, used or expired, or its key is wrong: " +
		"get a new id and key from acme-eab, which make one account")
}

// Verify checks that the holder of the secret vouches for an account's key.
func (b Binding) Verify(secret []byte, key Key) error {
	payload, err := b.jws.signed.Verify(secret)
	if err != nil || len(secret) == 0 {
		return BadBinding()
	}
	var bound Key
	if bound.UnmarshalJSON(payload) != nil || bound.thumbprint != key.thumbprint {
		return Malformed.Because("externalAccountBinding is not for the key that signed the request: make that key's JWK its payload")
	}
	return nil
}

// KeyChange reads the payload as a change from an account's old key (RFC 8555 section 7.3.5), and returns the new one.
func (p Payload) KeyChange(url, accountURL string, old Key) (Key, error) {
	var envelope Envelope
	if err := decode("the payload", p, &envelope); err != nil {
		return Key{}, err
	}
	inner, err := parseInner("the inner JWS", envelope, url, signatureAlgorithms)
	if err != nil {
		return Key{}, err
	}
	payload, err := inner.VerifyOwn()
	if err != nil {
		return Key{}, Malformed.Because("the inner JWS: %s", err)
	}
	var change struct {
		Account string `json:"account"`
		OldKey  Key    `json:"oldKey"`
	}
	err = decode("the inner payload", payload, &change)
	switch {
	case err != nil:
		return Key{}, err
	case change.Account != accountURL || change.OldKey.thumbprint != old.thumbprint:
		return Key{}, Malformed.Because(
			"account and oldKey are not those that signed the request: send the account's URL and its present key")
	}
	return *inner.Key, nil
}
