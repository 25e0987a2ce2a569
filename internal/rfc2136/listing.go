package rfc2136

import (
	"context"
	"errors"
	"strings"

	"github.com/tenantzone/tenantzone/internal/fault"
)

// Listing returns those of a zone's records that Tenantzone shows the key, as the JSON of package api/listing.
func (c Client) Listing(ctx context.Context, zone string) ([]byte, error) {
	data, err := c.readPieces(ctx, "records", zone)
	refusal, refused := errors.AsType[*Refusal](err)
	if refused && strings.HasPrefix(refusal.Reason, "no zone here holds this name") {
		return nil, fault.Refused("%s is of a release that cannot list records: have it upgraded", c.Server)
	}
	return data, err
}
