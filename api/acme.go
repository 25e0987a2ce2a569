package api

import (
	"context"
	"time"
)

// ACMEBindingRequest asks for the credentials of an ACME account. No field is required.
type ACMEBindingRequest struct {
	// Names is the patterns that limit the account. The default is all that the tenant or the role has.
	Names []string `json:"names,omitzero"`
	// Role chooses one for a workload that has several.
	Role string `json:"role,omitzero"`
	// TTL is how long the credentials can wait to be used. The default is a day.
	TTL Seconds `json:"ttl,omitzero"`
}

// ACMEBinding is an external account binding (RFC 8555, section 7.3.4), with which an ACME client registers.
type ACMEBinding struct {
	// ID is the key identifier, and becomes the account's ID. Key is the MAC key in base64url.
	ID         string   `json:"id"`
	Key        string   `json:"key"`
	Directory  string   `json:"directory"`
	Names      []string `json:"names"`
	Expiration UnixTime `json:"expiration"`
}

// NewACMEBinding makes the credentials of an ACME account.
func (t TenantClient) NewACMEBinding(ctx context.Context, request ACMEBindingRequest) (ACMEBinding, error) {
	return post[ACMEBinding](ctx, t.root.below("acme-eab"), request)
}

// ACMEAccount is an account that an ACME client has registered.
type ACMEAccount struct {
	ID    string   `json:"id"`
	Names []string `json:"names"`
	// Status is valid or deactivated.
	Status string `json:"status"`
	// Role and EntityID are the workload that it was made for, if any.
	Role     string `json:"role"`
	EntityID string `json:"entity_id"`
	// RequestedBy is the name of who got its credentials.
	RequestedBy string   `json:"requested_by"`
	Contact     []string `json:"contact"`
	// Thumbprint is that of its key (RFC 7638). FurtherThumbprints is of the keys that were registered along with it.
	Thumbprint         string    `json:"thumbprint"`
	FurtherThumbprints []string  `json:"further_thumbprints"`
	CreatedAt          time.Time `json:"created_at"`
	// Expiration is when it is deleted, unless it gets another certificate.
	Expiration UnixTime `json:"expiration"`
}

// ACMEAccounts is a tenant's ACME accounts. Only an ACME client can make or change one.
type ACMEAccounts struct{ at endpoint }

// ACMEAccounts returns the tenant's ACME accounts.
func (t TenantClient) ACMEAccounts() ACMEAccounts { return ACMEAccounts{t.root.below("acme-accounts")} }

// List returns the IDs, in order.
func (a ACMEAccounts) List(ctx context.Context) ([]string, error) { return names(ctx, a.at) }

// Get reads one account.
func (a ACMEAccounts) Get(ctx context.Context, id string) (ACMEAccount, error) {
	return get[ACMEAccount](ctx, a.at.named(id), nil)
}

// Deactivate ends an account for good, or cancels a binding that was not used. The certificates stay valid.
func (a ACMEAccounts) Deactivate(ctx context.Context, id string) error {
	return remove(ctx, a.at.named(id))
}
