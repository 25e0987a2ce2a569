package rfc2136

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/voucher"
)

// maxPieces bounds an answer that comes in pieces. A full history of the smallest changes is about ten times its stored 16 MiB.
const maxPieces = 512 << 20

// History returns all that Tenantzone keeps for the tenant of a zone, as the JSON of package api/history.
func (c Client) History(ctx context.Context, zone string) (data []byte, err error) {
	data, err = c.readPieces(ctx, "history", zone)
	refusal, refused := errors.AsType[*Refusal](err)
	switch {
	case refused && refusal.Reason == "", err == nil && len(data) == 0:
		return nil, fault.Refused("%s keeps no history that can be asked for, as only Tenantzone does: look in its log", c.Server)
	case refused && strings.HasPrefix(refusal.Reason, "no zone here holds this name"):
		return nil, fault.Refused("%s is of a release that gives its history only to dig: have it upgraded", c.Server)
	}
	return data, err
}

// readPieces asks for the NULL set of label.<zone> in class CH, and joins the pieces in which it comes.
func (c Client) readPieces(ctx context.Context, label, zone string) (data []byte, err error) {
	query := &dns.Msg{Question: []dns.Question{{Name: label + "." + dns.Fqdn(zone), Qtype: dns.TypeNULL, Qclass: dns.ClassCHAOS}}}
	takePiece := func(reply *dns.Msg) (more bool, err error) {
		if reply.Rcode != dns.RcodeSuccess {
			return false, c.refusal(reply)
		}
		for _, rr := range reply.Answer {
			if piece, ok := rr.(*dns.RFC3597); ok && err == nil {
				data, err = hex.AppendDecode(data, []byte(piece.Rdata))
			}
		}
		if len(data) > maxPieces {
			return false, fault.Refused("%s sends more than %d MiB of %s, which is too much to read", c.Server, maxPieces>>20, label)
		}
		return len(reply.Answer) > 0, err
	}
	err = c.retry(ctx, func() error {
		data = nil
		return c.roundTrip(ctx, query, takePiece)
	})
	return data, err
}

// identify adds the options that tell the history whose request this is, and which command it belongs to. Other servers pass
// over options that they do not know (RFC 6891 §6.1.2). The message must have its OPT record last, and no TSIG record yet.
func (c Client) identify(m *dns.Msg, signedAt int64) error {
	isUpdate := m.Opcode == dns.OpcodeUpdate
	opt := m.IsEdns0()
	if isUpdate && c.Command != 0 {
		opt.Option = append(opt.Option, &dns.EDNS0_LOCAL{Code: history.CommandOption, Data: binary.BigEndian.AppendUint64(nil, c.Command)})
	}
	asksForHistory := len(m.Question) == 1 && m.Question[0].Qclass == dns.ClassCHAOS
	if c.Voucher == "" || !isUpdate && !asksForHistory {
		return nil
	}
	own, err := voucher.Decode(c.Voucher)
	if err != nil {
		return err
	}
	option := &dns.EDNS0_LOCAL{Code: voucher.Option, Data: own.Blank()}
	opt.Option = append(opt.Option, option)
	raw, err := m.Pack()
	if err != nil {
		return err
	}
	option.Data = own.Sign(voucher.Message{Raw: raw, OriginalID: m.Id, SignedAt: signedAt, Fudge: fudge})
	return nil
}
