package history

import (
	"iter"
	"strconv"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/rdata"
)

const (
	// maxLine bounds an event as its tenant reads it.
	maxLine = 600
	// logLine is where the log goes on in a new line, well short of where syslog or a container's log would cut it.
	logLine = 4000
)

// String is the event as its tenant reads it.
func (e Event) String() string {
	return e.Time.UTC().Format("2006-01-02T15:04:05.000Z") + " " + e.Text()
}

// Text is the event on one line of printable ASCII, without its time. A long one is cut.
func (e Event) Text() (text string) {
	for text = range e.lines(maxLine) {
		break
	}
	if len(text) > maxLine {
		return text[:maxLine-3] + "..."
	}
	return text
}

// lines yields the whole event, in at least one line. A line ends with the record that takes it past size, so that none is
// cut, and the next says again whose change it is. This uses no fmt, which would be a tenth of an update's cost.
func (e Event) lines(size int) iter.Seq[string] {
	return func(yield func(string) bool) {
		line := e.appendOrigin(make([]byte, 0, maxLine))
		if e.Outcome != Changed {
			yield(string(appendAll(line, e.outcomeText())))
			return
		}
		originEnd := len(line)
		serial := strconv.FormatUint(uint64(e.To), 10)
		line = appendAll(line, "NOERROR serial ", serial, " (+", strconv.Itoa(len(e.Added)), " -", strconv.Itoa(len(e.Removed)), ")")
		separator := ": "
		for i, records := range [...][]zone.RR{e.Removed, e.Added} {
			verb := [...]string{"delete ", "add "}[i]
			for _, rr := range records {
				if len(line)-originEnd > size {
					if !yield(string(line)) {
						return
					}
					line = appendAll(line[:originEnd], "serial ", serial, " continued")
					separator = ": "
				}
				line = appendAll(line, separator, verb, rr.Owner.String(), " ", strconv.Itoa(int(rr.TTL)), " ")
				line = appendAll(line, dns.Type(rr.Type).String(), " ", rdata.Text(rr.Type, rr.Data))
				separator = ", "
			}
		}
		yield(string(line))
	}
}

func (e Event) outcomeText() string {
	switch e.Outcome {
	case Refused:
		return e.Refusal.String()
	case Repeated:
		return "NOERROR no change: a repeat of an earlier message"
	default:
		return "NOERROR no change"
	}
}

func (e Event) appendOrigin(line []byte) []byte {
	line = appendAll(line, "zone=", e.Zone.String())
	if e.Key != dnsname.Root {
		line = appendAll(line, " key=", e.Key.String())
	}
	if e.Source.IsValid() {
		line = e.Source.AppendTo(appendAll(line, " from="))
	}
	if e.Person != nil {
		line = e.Person.AppendText(line)
	}
	if e.Cause != journal.Update {
		line = appendAll(line, " by=", e.Cause.String())
	}
	if e.Repeats > 0 {
		line = appendAll(line, " times=", strconv.Itoa(e.Repeats+1))
	}
	return append(line, ' ')
}

func appendAll(line []byte, parts ...string) []byte {
	for _, part := range parts {
		line = append(line, part...)
	}
	return line
}
