package certissuer

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
)

// Issued is an entry of the tenant's inventory in the engine. Its times are in Unix seconds.
type Issued struct {
	Serial     string   `json:"serial_number"`
	Names      []string `json:"names"`
	Addresses  []string `json:"ip_sans"`
	State      string   `json:"state"`
	Reason     string   `json:"reason"`
	NotBefore  int64    `json:"not_before"`
	Expiration int64    `json:"expiration"`
	ReplacedBy string   `json:"replaced_by"`
}

func (e *Engine) list(ctx context.Context, path string, query url.Values) ([]Issued, error) {
	page, err := engine.Read[struct {
		Keys []string          `json:"keys"`
		Info map[string]Issued `json:"key_info"`
	}](ctx, e.client, e.client.Self(path), query)
	entries := make([]Issued, len(page.Keys))
	for i, serial := range page.Keys {
		entries[i] = page.Info[serial]
		entries[i].Serial = serial
	}
	return entries, err
}

// Inventory returns the tenant's certificates. A workload may not ask.
func (e *Engine) Inventory(ctx context.Context) ([]Issued, error) {
	var all []Issued
	query := url.Values{"list": {"true"}, "limit": {"1000"}}
	for {
		page, err := e.list(ctx, "certs", query)
		if err != nil && engine.Status(err) != http.StatusNotFound {
			return nil, err
		}
		if len(page) == 0 {
			return all, nil
		}
		all = append(all, page...)
		query.Set("after", page[len(page)-1].Serial)
	}
}

// Expiring returns the certificates with no successor that end within a time, or with zero within the site's renew_before.
// A workload may not ask.
func (e *Engine) Expiring(ctx context.Context, within time.Duration) ([]Issued, error) {
	query := url.Values{}
	if within > 0 {
		query.Set("within", within.Round(time.Second).String())
	}
	return e.list(ctx, "expiring", query)
}

// Lookup returns one entry of the inventory. A workload may not ask.
func (e *Engine) Lookup(ctx context.Context, serial string) (Issued, error) {
	return engine.Read[Issued](ctx, e.client, e.client.Self("certs/"+serial), nil)
}

// RevokeSerial returns the other certificates that were revoked with this one, because they have its compromised key.
func (e *Engine) RevokeSerial(ctx context.Context, serial, reason string) (others []string, err error) {
	answer, err := engine.Write[struct {
		Others []string `json:"also_revoked"`
	}](ctx, e.client, e.client.Self("revoke"), engine.Fields{"serial_number": serial, "reason": reason})
	return answer.Others, err
}

// RevokeName revokes each valid certificate whose first name is this full name, and returns their serial numbers.
func (e *Engine) RevokeName(ctx context.Context, name, reason string) ([]string, error) {
	answer, err := engine.Write[struct {
		Revoked []string `json:"revoked"`
	}](ctx, e.client, e.client.Self("revoke"), engine.Fields{"name": name, "reason": reason})
	return answer.Revoked, err
}
