package zonefile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/miekg/dns"
	"golang.org/x/net/publicsuffix"
)

const maxNameBytes = 255

// absolute returns a name in full, spelt as the library spells one that comes from a server. With no origin, the name
// must be full already.
func absolute(text, origin string) (string, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return "", fmt.Errorf("%.80q is not ASCII: write a name in its xn-- form", text)
	}
	if _, err := unescape(text); err != nil {
		return "", err
	}
	name := text
	switch {
	case dns.IsFqdn(text):
	case origin == "":
		return "", fmt.Errorf("%.80q is not a full name: end it with a dot", text)
	case text == "@":
		name = origin
	default:
		name = text + "." + strings.TrimPrefix(origin, ".")
	}
	wire, err := packName(name)
	if err == nil {
		name, _, err = dns.UnpackDomainName(wire, 0)
	}
	if err != nil || text == "" {
		return "", fmt.Errorf("%.80q is not a DNS name: each label takes 1 to 63 characters, and the whole at most 253", text)
	}
	return name, nil
}

func packName(name string) ([]byte, error) {
	wire := make([]byte, min(len(name), maxNameBytes)+1)
	end, err := dns.PackDomainName(name, wire, 0, nil, false)
	if err != nil {
		return nil, err
	}
	return wire[:end], nil
}

// Dotless says how to read a name that has no final dot, but looks like a full one. To BIND it is relative, and some
// providers mean it as full.
type Dotless int

// The readings.
const (
	DotlessIsError Dotless = iota
	DotlessIsRelative
	DotlessIsFull
)

// ErrDotless is in the error for such names, under DotlessIsError.
var ErrDotless = errors.New("a name with no final dot looks like a full name")

// doubt is one such name.
type doubt struct {
	line           int
	text, relative string
}

// privateEndings are the last labels that sites use though they are not delegated.
var privateEndings = strings.Fields("corp example home internal intranet invalid lan local localdomain test")

// looksFull reports a target of several labels that ends as a full name does.
func looksFull(text, zone string) bool {
	labels := dns.SplitDomainName(strings.ToLower(text))
	if len(labels) < 2 {
		return false
	}
	last := labels[len(labels)-1]
	_, delegated := publicsuffix.PublicSuffix("x." + last)
	return delegated || slices.Contains(privateEndings, last) || dns.IsSubDomain(last+".", zone)
}

// endsInZone reports a name that is in the zone as it stands, so that to add the origin would repeat the zone's name.
func endsInZone(text, zone string) bool { return dns.IsSubDomain(zone, text+".") }

func dotlessError(doubts []doubt) error {
	const most = 10
	var lines strings.Builder
	for _, d := range doubts[:min(len(doubts), most)] {
		fmt.Fprintf(&lines, "line %d: %s could be %[2]s. or %s\n", d.line, d.text, d.relative)
	}
	if len(doubts) > most {
		fmt.Fprintf(&lines, "and %d more\n", len(doubts)-most)
	}
	return fmt.Errorf("%s%w", lines.String(), ErrDotless)
}
