package signbench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// sparse is how many tenants there are to one that has a certificate.
const sparse = 4

// crowd is a site of some size. It has that many tenants, that many certificates in the tenant that signs, and one in
// some of the others.
type crowd struct {
	size   int
	site   *stack.Site
	signer *signer
	// others counts the tenants besides the one that signs.
	others atomic.Int64
	// version is the feed's, and seen the tenants that it has named.
	version string
	seen    map[string]bool
}

// newCrowd fills a host. It leaves room for some tenants, and for as many certificates of the one that signs.
func newCrowd(ctx context.Context, host *stack.Host, size, room int) (*crowd, error) {
	signer, site, err := newEngine(ctx, host, p256)
	if err != nil {
		return nil, err
	}
	c, start := &crowd{size: size, site: site, signer: signer, seen: map[string]bool{}}, size-room
	err = each(ctx, start, func(int) error {
		_, err := c.onboard(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	spread, err := signer.newOrdersAt(ctx, size/sparse, func(i int) (string, string) {
		name := otherTenant(i)
		return c.url("sign/" + name), name + "." + stack.Domain
	})
	if err != nil {
		return nil, err
	}
	if _, err := signer.send(ctx, site.Operator.Token(), spread); err != nil {
		return nil, err
	}
	if _, err := signer.sendNew(ctx, start); err != nil {
		return nil, err
	}
	return c, c.catchUp(ctx)
}

func otherTenant(i int) string { return fmt.Sprintf("tenant-%d", i) }

func (c *crowd) url(path string) string { return c.site.Host.Addr + "/v1/" + c.site.Mount + "/" + path }

// onboard adds a tenant with an entity and a network, and so a reverse zone. It may be called side by side.
func (c *crowd) onboard(ctx context.Context) (time.Duration, error) {
	i := int(c.others.Add(1)) - 1
	name := otherTenant(i)
	body := fmt.Appendf(nil, `{"entity_ids": "00000000-0000-0000-0000-%012d", "networks": "2001:db8:%x::/48"}`, i, i)
	made, took, err := timed[struct {
		Zone         string   `json:"zone"`
		ReverseZones []string `json:"reverse_zones"`
	}](ctx, http.MethodPut, c.url("tenants/"+name), c.site.Operator.Token(), body)
	if err == nil && (made.Zone != name+"."+stack.Domain || len(made.ReverseZones) != 1) {
		err = fmt.Errorf("tenant %s got the zones %s and %v", name, made.Zone, made.ReverseZones)
	}
	return took, err
}

func (c *crowd) sign(ctx context.Context) (time.Duration, error) { return c.signer.sendNew(ctx, 1) }

type feedPage struct {
	Version string `json:"version"`
	More    bool   `json:"more"`
	Tenants []struct {
		Name string `json:"name"`
	} `json:"tenants"`
}

func (c *crowd) readFeed(ctx context.Context) (feedPage, time.Duration, error) {
	return timed[feedPage](ctx, http.MethodGet, c.url("dns/feed/default?version="+url.QueryEscape(c.version)), c.site.DNS.Token(), nil)
}

// catchUp reads the feed to its end, by when it must have named every tenant.
func (c *crowd) catchUp(ctx context.Context) error {
	for more := true; more; {
		page, _, err := c.readFeed(ctx)
		if err != nil {
			return err
		}
		for _, t := range page.Tenants {
			c.seen[t.Name] = true
		}
		c.version, more = page.Version, page.More
	}
	if want := int(c.others.Load()) + 1; len(c.seen) != want {
		return fmt.Errorf("the feed named %d of %d tenants", len(c.seen), want)
	}
	return nil
}

// poll needs the feed to be caught up with.
func (c *crowd) poll(ctx context.Context) (time.Duration, error) {
	page, took, err := c.readFeed(ctx)
	if err == nil && (page.Version != c.version || page.More || len(page.Tenants) > 0) {
		err = fmt.Errorf("an idle poll at version %s got version %s and %d tenants", c.version, page.Version, len(page.Tenants))
	}
	return took, err
}

// timed returns the data of an answer, and how long the call took without parsing it.
func timed[T any](ctx context.Context, method, url, token string, body []byte) (T, time.Duration, error) {
	var parsed struct {
		Data T `json:"data"`
	}
	start := time.Now()
	answer, err := call(ctx, method, url, token, body)
	took := time.Since(start)
	if err == nil {
		err = json.Unmarshal(answer, &parsed)
	}
	return parsed.Data, took, err
}
