package acme

import "time"

// Directory is the object of RFC 8555 section 7.1.1.
type Directory struct {
	NewNonce    string `json:"newNonce"`
	NewAccount  string `json:"newAccount"`
	NewOrder    string `json:"newOrder"`
	RevokeCert  string `json:"revokeCert"`
	KeyChange   string `json:"keyChange"`
	RenewalInfo string `json:"renewalInfo"`
	Meta        Meta   `json:"meta"`
}

// Meta is what a directory says of its server.
type Meta struct {
	ExternalAccountRequired bool `json:"externalAccountRequired"`
}

// Account is the object of RFC 8555 section 7.1.2.
type Account struct {
	Status  Status   `json:"status"`
	Contact []string `json:"contact,omitempty"`
	Orders  string   `json:"orders"`
	// Key is not in the RFC. Let's Encrypt sends it, and clients have come to read it.
	Key     Key      `json:"key"`
	Binding Envelope `json:"externalAccountBinding,omitempty"`
}

// Orders is the object of RFC 8555 section 7.1.2.1.
type Orders struct {
	Orders []string `json:"orders"`
}

// Order is the object of RFC 8555 section 7.1.3.
type Order struct {
	Status         Status       `json:"status"`
	Expires        time.Time    `json:"expires"`
	Identifiers    []Identifier `json:"identifiers"`
	Authorizations []string     `json:"authorizations"`
	Finalize       string       `json:"finalize"`
	Certificate    string       `json:"certificate,omitempty"`
	Replaces       string       `json:"replaces,omitempty"`
}

// Authorization is the object of RFC 8555 section 7.1.4.
type Authorization struct {
	Status     Status      `json:"status"`
	Expires    time.Time   `json:"expires"`
	Identifier Identifier  `json:"identifier"`
	Challenges [0]struct{} `json:"challenges"`
	Wildcard   bool        `json:"wildcard,omitempty"`
}
