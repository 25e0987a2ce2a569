package api

import (
	"context"
	"net/url"
	"time"
)

// ListedKey is a [Key] as a listing describes it: with no secret, and with long lists cut short by an entry like "(3 more)".
type ListedKey struct {
	// Name is the key's name in OpenBao, and KeyName that in TSIG.
	Name               string   `json:"-"`
	KeyName            string   `json:"key_name"`
	Algorithm          string   `json:"algorithm"`
	Pool               string   `json:"pool"`
	Names              []string `json:"names"`
	Types              []string `json:"types"`
	Transfer           bool     `json:"transfer"`
	ExpireRecordsAfter Seconds  `json:"expire_records_after"`
}

// ListKeys describes the tenant's lasting keys, in order of name. It works while the tenant is suspended.
func (t TenantClient) ListKeys(ctx context.Context) ([]ListedKey, error) {
	page, err := list[ListedKey](ctx, t.root.below("keys"), url.Values{})
	keys := page.entries()
	for i, name := range page.Keys {
		keys[i].Name = name
	}
	return keys, err
}

// ListedACMEAccount is an [ACMEAccount] as a listing describes it. Long lists are cut short as in a [ListedKey].
type ListedACMEAccount struct {
	ID          string    `json:"-"`
	Status      string    `json:"status"`
	Names       []string  `json:"names"`
	Contact     []string  `json:"contact"`
	Role        string    `json:"role"`
	RequestedBy string    `json:"requested_by"`
	CreatedAt   time.Time `json:"created_at"`
	Expiration  UnixTime  `json:"expiration"`
}

// Describe lists the accounts with their details, in order of ID.
func (a ACMEAccounts) Describe(ctx context.Context) ([]ListedACMEAccount, error) {
	page, err := list[ListedACMEAccount](ctx, a.at, url.Values{})
	accounts := page.entries()
	for i, id := range page.Keys {
		accounts[i].ID = id
	}
	return accounts, err
}
