package etcdstore

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// format is the version of the layout in the package comment. Format 2 added receipts and meta values to a body, so a
// log of format 1 is read as it is, and goes on in format 2.
const format = 2

// What an item of a body is. The numbers are stored.
const (
	partialChange = 0
	wholeChange   = 1
	receiptItem   = 2
	metaItem      = 3
)

var (
	errDamaged = errors.New("what etcd holds under the prefix is damaged, or is not this plugin's: check etcd_prefix")
	errNewer   = errors.New("the log in etcd has a newer format than this release reads: run the release that wrote it")
)

// position names one commit. Its JSON form is stored. The zero value is that of a copy which has joined no log.
type position struct {
	Format int    `json:"format"`
	Log    string `json:"log"` // random, and the same for all commits of one history
	Seq    uint64 `json:"seq"`
	ID     string `json:"id"`    // random
	Bytes  uint64 `json:"bytes"` // of all commits so far
	// Writer made the commit. It is random, and a server takes a new one at its start and after a commit of unknown outcome.
	Writer string `json:"writer,omitempty"`
}

func newLog() position { return position{Format: format, Log: rand.Text(), ID: rand.Text()} }

func (p position) inLog() bool { return p != position{} }

func (p position) String() string {
	text, _ := json.Marshal(p) // it has only numbers and strings
	return string(text)
}

func parsePosition(text []byte) (p position, err error) {
	if json.Unmarshal(text, &p) != nil {
		return p, errDamaged
	}
	return p, p.check()
}

func (p position) check() error {
	switch {
	case p.Format > format:
		return errNewer
	case p.Format < 1 || p.Log == "" || p.ID == "":
		return errDamaged
	}
	return nil
}

// entry is a commit or a checkpoint: a line of JSON, and then the body unless that is in parts.
type entry struct {
	position
	Parent string `json:"parent,omitempty"` // the ID of the commit before
	Size   int    `json:"size"`             // of the body
	Parts  string `json:"parts,omitempty"`  // where they are, below the prefix

	body []byte
}

func (e entry) isCheckpoint() bool { return e.Parent == "" }

func (e entry) value() string {
	text, _ := json.Marshal(e)
	text = append(text, '\n')
	if e.Parts == "" {
		text = append(text, e.body...)
	}
	return string(text)
}

func parseEntry(value []byte) (e entry, err error) {
	header, body, _ := bytes.Cut(value, []byte("\n"))
	if json.Unmarshal(header, &e) != nil {
		return e, errDamaged
	}
	if err := e.check(); err != nil {
		return e, err
	}
	e.body = body
	if e.Parts == "" && e.Size != len(body) || e.Parts != "" && len(body) > 0 {
		return e, errDamaged
	}
	return e, nil
}

// appendBatch adds to a body, which is a run of items in unsigned varints and length-prefixed strings:
//
//	id whole info [apex head count (name node)... count entry...]
//	0 receiptItem receipt
//	0 metaItem key value
//
// info is JSON or empty. The bracket is there for a change with a zone, and is one empty string otherwise. Names are
// without the apex.
func appendBatch(b []byte, batch store.Batch) (_ []byte, err error) {
	for _, c := range batch.Changes {
		b, err = appendChange(b, c)
		if err != nil {
			return nil, err
		}
	}
	for _, r := range batch.Receipts {
		b = r.Append(append(b, 0, receiptItem, store.ReceiptSize))
	}
	for key, value := range batch.Meta {
		b = protowire.AppendString(append(b, 0, metaItem), key)
		b = protowire.AppendString(b, value)
	}
	return b, nil
}

func appendChange(b []byte, c store.Change) ([]byte, error) {
	var info []byte
	if c.Info != nil {
		var err error
		info, err = json.Marshal(c.Info)
		if err != nil {
			return nil, err
		}
	}
	b = protowire.AppendVarint(protowire.AppendVarint(b, uint64(c.ID)), protowire.EncodeBool(c.Whole))
	b = protowire.AppendBytes(b, info)
	if c.Zone == nil {
		return protowire.AppendString(b, ""), nil
	}
	apex := c.Zone.Apex()
	b = protowire.AppendString(protowire.AppendString(b, string(apex)), string(c.Zone.Head()))
	b = protowire.AppendVarint(b, uint64(len(c.Writes)))
	for _, w := range c.Writes {
		b = protowire.AppendString(protowire.AppendString(b, string(w.Name[len(apex):])), string(w.After))
	}
	b = protowire.AppendVarint(b, uint64(len(c.Journal)))
	for _, e := range c.Journal {
		b = protowire.AppendBytes(b, e.Encode(apex))
	}
	return b, nil
}

func parseBody(body []byte) (batch store.Batch, err error) {
	for r := (reader{rest: body}); len(r.rest) > 0; {
		id, kind := store.ID(r.number()), r.number()
		switch kind {
		case partialChange, wholeChange:
			batch.Changes = append(batch.Changes, r.change(id, kind == wholeChange))
		case receiptItem:
			receipt, ok := store.ParseReceipt(r.bytes())
			r.require(ok)
			batch.Receipts = append(batch.Receipts, receipt)
		case metaItem:
			key, value := r.bytes(), r.bytes()
			batch.Add(store.Batch{Meta: map[string]string{string(key): string(value)}})
		default:
			r.failed = true
		}
		if r.failed {
			return store.Batch{}, errDamaged
		}
	}
	return batch, nil
}

type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) require(ok bool) { r.failed = r.failed || !ok }

func (r *reader) skip(size int) {
	r.require(size >= 0)
	r.rest = r.rest[max(size, 0):]
}

func (r *reader) number() uint64 {
	n, size := protowire.ConsumeVarint(r.rest)
	r.skip(size)
	return n
}

func (r *reader) bytes() []byte {
	b, size := protowire.ConsumeBytes(r.rest)
	r.skip(size)
	return b
}

func (r *reader) change(id store.ID, whole bool) store.Change {
	c := store.Change{ID: id, Whole: whole}
	if info := r.bytes(); len(info) > 0 {
		c.Info = new(store.Info)
		r.require(json.Unmarshal(info, c.Info) == nil && c.Info.ID == c.ID)
	}
	apex := dnsname.Name(r.bytes())
	if apex == dnsname.Root {
		r.require(!c.Whole)
		return c
	}
	c.Zone = zone.New(apex, zone.Head(r.bytes()))
	r.require(apex.Valid() && c.Zone.Head().Valid() && (c.Info == nil || c.Info.Name == apex))
	for n := r.number(); n > 0 && !r.failed; n-- {
		w := zone.Write{Name: apex + dnsname.Name(r.bytes()), After: zone.Node(r.bytes())}
		r.require(zone.ValidEntry(w.Name[len(apex):], w.After) && (w.IsProof(apex) || w.Name.Valid()))
		c.Writes = append(c.Writes, w)
	}
	for n := r.number(); n > 0 && !r.failed; n-- {
		e, err := journal.Decode(r.bytes(), apex)
		r.require(err == nil)
		c.Journal = append(c.Journal, e)
	}
	return c
}
