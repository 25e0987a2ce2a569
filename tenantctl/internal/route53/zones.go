package route53

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/route53"

	"github.com/tenantzone/tenantzone/internal/backend"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// zonesLifetime lets a command list the zones once, and one that watches see those that come and go.
const zonesLifetime = time.Minute

type hostedZone struct {
	id      string
	private bool
}

func (z hostedZone) String() string {
	if z.private {
		return z.id + " (private)"
	}
	return z.id + " (public)"
}

// bareID takes an ID as the console shows it, or as the API does.
func bareID(id string) string { return strings.TrimPrefix(strings.TrimSpace(id), "/hostedzone/") }

// FindZone implements backend.Backend.
func (b *Backend) FindZone(ctx context.Context, name string) (string, error) {
	parsed, err := dnsname.Parse(name)
	if err != nil {
		return "", fault.Usage("%w", err)
	}
	err = b.readZones(ctx)
	if err != nil {
		return "", err
	}
	for ; parsed != dnsname.Root; parsed = parsed.Parent() {
		zone := parsed.String()
		if len(b.zones[zone]) > 0 {
			_, err = b.choose(zone)
			return zone, err
		}
	}
	return "", fault.Usage("%w of this AWS account holds %s: check the name, and whose credentials these are", backend.ErrNoZone, name)
}

// hosted returns the hosted zone of exactly this name.
func (b *Backend) hosted(ctx context.Context, zone string) (hostedZone, error) {
	parsed, err := dnsname.Parse(zone)
	if err != nil {
		return hostedZone{}, fault.Usage("%w", err)
	}
	err = b.readZones(ctx)
	if err != nil {
		return hostedZone{}, err
	}
	return b.choose(parsed.String())
}

func (b *Backend) choose(zone string) (hostedZone, error) {
	all := b.zones[zone]
	if len(all) == 0 {
		return hostedZone{}, fault.Usage("%w of this AWS account is named %s: check the name, or create the hosted zone",
			backend.ErrNoZone, zone)
	}
	if len(all) == 1 {
		return all[0], nil
	}
	var chosen []hostedZone
	var names []string
	for _, candidate := range all {
		names = append(names, candidate.String())
		if slices.ContainsFunc(b.options.ZoneIDs, func(id string) bool { return bareID(id) == candidate.id }) {
			chosen = append(chosen, candidate)
		}
	}
	if len(chosen) != 1 {
		return hostedZone{}, fault.Usage("%d hosted zones are named %s: give --zone-id exactly one of %s",
			len(all), zone, b.printable(strings.Join(names, ", ")))
	}
	return chosen[0], nil
}

func (b *Backend) readZones(ctx context.Context) error {
	if b.zones != nil && time.Since(b.zonesRead) < zonesLifetime {
		return nil
	}
	zones := map[string][]hostedZone{}
	ids := map[string]bool{}
	markers := map[string]bool{}
	// This is the default. But checkPage knows a page by its size, which moto gives only if the request has one.
	input := &sdk.ListHostedZonesInput{MaxItems: aws.Int32(100)}
	for {
		page, err := b.zonesPage(ctx, input, markers)
		if err != nil {
			return err
		}
		for _, listed := range page.HostedZones {
			name, err := parseName(aws.ToString(listed.Name))
			if err != nil {
				return fmt.Errorf("a hosted zone at Route 53: %w", err)
			}
			zone := hostedZone{id: bareID(aws.ToString(listed.Id)), private: listed.Config != nil && listed.Config.PrivateZone}
			zones[name] = append(zones[name], zone)
			ids[zone.id] = true
		}
		if !page.IsTruncated {
			break
		}
		input.Marker = page.NextMarker
		markers[*page.NextMarker] = true
	}
	// Otherwise, with another account's credentials, a change would go to that account's zone of the same name.
	for _, id := range b.options.ZoneIDs {
		if !ids[bareID(id)] {
			return fault.Usage("--zone-id: this AWS account has no hosted zone %q: check the ID, and whose credentials these are", id)
		}
	}
	b.zones, b.zonesRead = zones, time.Now()
	return nil
}

// zonesPage returns a whole page. If it is truncated, it has a marker that is not among those already followed.
func (b *Backend) zonesPage(ctx context.Context, input *sdk.ListHostedZonesInput, followed map[string]bool) (
	page *sdk.ListHostedZonesOutput, err error,
) {
	_, err = b.request(ctx, "ListHostedZones", func(ctx context.Context) error {
		page, err = b.client.ListHostedZones(ctx, input)
		if err != nil {
			return err
		}
		marker := aws.ToString(page.NextMarker)
		return checkPage(page.MaxItems, page.IsTruncated, marker != "" && !followed[marker])
	})
	return page, err
}

// checkPage refuses a page that would end a listing early, or never let it end.
func checkPage(maxItems *int32, truncated, leadsOn bool) error {
	if maxItems == nil {
		return fmt.Errorf("%w: it is not a page of a listing", errPartial)
	}
	if truncated && !leadsOn {
		return fmt.Errorf("%w: the page is truncated, and does not say where the next one starts", errPartial)
	}
	return nil
}
