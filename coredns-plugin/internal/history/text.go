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
	for line := range e.lines(nil, maxLine) {
		text = string(line)
		break
	}
	if len(text) > maxLine {
		return text[:maxLine-3] + "..."
	}
	return text
}

// lines yields the whole event, in at least one line. A line ends with the record that takes it past size, so that none is
// cut, and the next says again whose change it is. Each is written over the one before, in room if that is large enough.
// This uses no fmt, which would be a tenth of an update's cost.
func (e Event) lines(room []byte, size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		line := e.appendOrigin(room[:0])
		if e.Outcome != Changed {
			yield(appendAll(line, e.outcomeText()))
			return
		}
		originEnd := len(line)
		line = appendNumber(line, "NOERROR serial ", e.To)
		line = appendNumber(line, " (+", len(e.Added))
		line = append(appendNumber(line, " -", len(e.Removed)), ')')
		separator := ": "
		for i, records := range [...][]zone.RR{e.Removed, e.Added} {
			verb := [...]string{"delete ", "add "}[i]
			for _, rr := range records {
				if len(line)-originEnd > size {
					if !yield(line) {
						return
					}
					line = appendAll(appendNumber(line[:originEnd], "serial ", e.To), " continued")
					separator = ": "
				}
				line = rr.Owner.AppendString(appendAll(line, separator, verb))
				line = appendNumber(line, " ", rr.TTL)
				line = appendAll(line, " ", dns.Type(rr.Type).String(), " ", rdata.Text(rr.Type, rr.Data))
				separator = ", "
			}
		}
		yield(line)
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
	line = e.Zone.AppendString(appendAll(line, "zone="))
	if e.Key != dnsname.Root {
		line = e.Key.AppendString(appendAll(line, " key="))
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
		line = appendNumber(line, " times=", e.Repeats+1)
	}
	return append(line, ' ')
}

func appendAll(line []byte, parts ...string) []byte {
	for _, part := range parts {
		line = append(line, part...)
	}
	return line
}

func appendNumber[N int | uint32](line []byte, before string, number N) []byte {
	return strconv.AppendInt(append(line, before...), int64(number), 10)
}
