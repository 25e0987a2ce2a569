package feedlog

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// Position is how far a reader has come. All of it is in the version, so the engine keeps nothing for a reader.
type Position struct {
	// Head is the end of the history when the reader last asked.
	Head uint64
	// Cursor is the last change that it was sent. It is less than Head between the pages of one answer.
	Cursor uint64
	// Base is the head when Cursor last reached it. A tenant is listed under its last change, so the reader may lack
	// any of its changes since Base, even those before Cursor.
	Base uint64
	// Backlog is the tenants that Cursor has passed, and whose changes have not all been sent. The next in turn is first.
	Backlog []TenantPosition
	// Sweep is the pass over all tenants that is under way, or nil.
	Sweep *Sweep
}

// Sweep sends each tenant's changes since one point. It is how a full listing is sent, and how tenants catch up for whom the
// backlog had no place. It goes in the order of the tenants' placements, so that it ends however much they change meanwhile.
type Sweep struct {
	// since is 0 in a full listing.
	since uint64
	// cursor is the last placement that it has passed.
	cursor uint64
	// again is the since of a further sweep, for tenants that this one had already passed. It is 0 if none is needed.
	again uint64
}

// Behind reports whether the reader lacks changes to tenants that Cursor has passed.
func (p Position) Behind() bool { return len(p.Backlog) > 0 || p.Sweep != nil }

// TenantPosition is how far a reader has come with one tenant.
type TenantPosition struct {
	tenant string
	// seen is the head when the reader was last brought up to date on the tenant's entry and its deleted keys.
	seen uint64
	// keys is the last change to a key that it was sent.
	keys uint64
	// inventory is the last name of an inventory that is under way, or the root.
	inventory dnsname.Name
}

// impliedBase is the Base of a position whose text has none.
func (p Position) impliedBase() uint64 {
	if p.Cursor == p.Head {
		return p.Head
	}
	return 0
}

// String is <head>.<cursor>[.<base>[~<since>~<cursor>~<again>][.<tenant>~<seen>~<keys>~<inventory>]...].
func (p Position) String() string {
	text := fmt.Sprintf("%d.%d", p.Head, p.Cursor)
	if p.Base != p.impliedBase() || p.Behind() {
		text += fmt.Sprintf(".%d", p.Base)
	}
	if p.Sweep != nil {
		text += fmt.Sprintf("~%d~%d~%d", p.Sweep.since, p.Sweep.cursor, p.Sweep.again)
	}
	for _, t := range p.Backlog {
		inventory := base64.RawURLEncoding.EncodeToString([]byte(t.inventory.String()))
		text += fmt.Sprintf(".%s~%d~%d~%s", t.tenant, t.seen, t.keys, inventory)
	}
	return text
}

func parsePosition(text string) (p Position, valid bool) {
	parts := strings.SplitN(text, ".", 3+maxBacklog)
	if len(parts) < 2 {
		return Position{}, false
	}
	valid = true
	number := func(text string, most uint64) uint64 {
		n, err := strconv.ParseUint(text, 10, 64)
		valid = valid && err == nil && n <= most
		return n
	}
	p.Head = number(parts[0], ^uint64(0))
	p.Cursor = number(parts[1], p.Head)
	if len(parts) == 2 {
		p.Base = p.impliedBase()
		return p, valid
	}
	base, sweep, sweeping := strings.Cut(parts[2], "~")
	p.Base = number(base, p.Cursor)
	if sweeping {
		since, rest, _ := strings.Cut(sweep, "~")
		cursor, again, _ := strings.Cut(rest, "~")
		p.Sweep = &Sweep{number(since, p.Head), number(cursor, p.Head), number(again, p.Head)}
	}
	for _, part := range parts[3:] {
		fields := strings.SplitN(part, "~", 4)
		if len(fields) != 4 {
			return Position{}, false
		}
		name, err := base64.RawURLEncoding.DecodeString(fields[3])
		if err != nil {
			return Position{}, false
		}
		p.Backlog = append(p.Backlog, TenantPosition{
			tenant: fields[0], seen: number(fields[1], p.Head), keys: number(fields[2], p.Head), inventory: WireName(string(name)),
		})
	}
	return p, valid
}
