package cloudflare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

var errIncomplete = errors.New("the listing from Cloudflare is not whole")

// item is a zone or a record.
type item interface{ identifier() string }

// readAll returns a whole listing, and starts again when its pages do not add up.
//
// Pages are numbered, so they shift while others write. If one item goes and another comes between two pages, a third is skipped,
// though the total is the same and nothing repeats. So a listing of several pages counts only when a second reading agrees.
func readAll[T item](ctx context.Context, c *client, path string, perPage int) ([]T, error) {
	var items []T
	err := c.retry(ctx, func(err error) bool { return errors.Is(err, errIncomplete) }, func() error {
		first, pages, err := readPages[T](ctx, c, path, perPage)
		items = first
		if err != nil || pages == 1 {
			return err
		}
		items, _, err = readPages[T](ctx, c, path, perPage)
		if err == nil && !slices.Equal(identifiers(first), identifiers(items)) {
			return incomplete("it changed while it was read")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

func readPages[T item](ctx context.Context, c *client, path string, perPage int) (items []T, pages int, err error) {
	seen := map[string]bool{}
	total := 0
	for page := 1; ; page++ {
		reply, err := c.call(ctx, http.MethodGet, fmt.Sprintf("%s?page=%d&per_page=%d", path, page, perPage), nil)
		if err != nil {
			return nil, 0, err
		}
		var more []T
		err = json.Unmarshal(reply.Result, &more)
		if err != nil || more == nil || reply.ResultInfo == nil {
			return nil, 0, incomplete("page %d does not have the form of a page", page)
		}
		if page == 1 {
			total = reply.ResultInfo.Total
		}
		if total > zonefile.MaxRecords {
			return nil, 0, fault.Usage("Cloudflare has %d to list, and tenantctl reads at most %d", total, zonefile.MaxRecords)
		}
		if reply.ResultInfo.Total != total {
			return nil, 0, incomplete("its total went from %d to %d while it was read", total, reply.ResultInfo.Total)
		}
		for _, item := range more {
			if item.identifier() == "" || seen[item.identifier()] {
				return nil, 0, incomplete("page %d repeats an ID, or lacks one", page)
			}
			seen[item.identifier()] = true
		}
		items = append(items, more...)
		if len(items) == total {
			return items, page, nil
		}
		if len(more) == 0 || len(items) > total {
			return nil, 0, incomplete("it has %d of a total of %d", len(items), total)
		}
	}
}

func incomplete(format string, args ...any) error {
	return fault.Unavailable("%w: %s", errIncomplete, fmt.Sprintf(format, args...))
}

func identifiers[T item](items []T) []string {
	var ids []string
	for _, item := range items {
		ids = append(ids, item.identifier())
	}
	slices.Sort(ids)
	return ids
}
