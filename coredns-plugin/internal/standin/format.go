package standin

import (
	"cmp"
	"encoding/binary"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// format is one of the log plugin's, cut up at its placeholders.
type format struct {
	fields []field
	end    string
}

// field is a placeholder with the text before it.
type field struct {
	before string
	value  func(line []byte, x *Exchange) []byte
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// constants has the placeholders that are the same for every plain query, and values has the others.
var (
	constants = map[string]string{"{class}": "IN", "{>opcode}": "0"}

	values = map[string]func(line []byte, x *Exchange) []byte{
		"{type}":     func(b []byte, x *Exchange) []byte { return append(b, dns.Type(x.Type).String()...) },
		"{name}":     appendName,
		"{proto}":    appendProto,
		"{size}":     func(b []byte, x *Exchange) []byte { return appendInt(b, x.RequestSize) },
		"{remote}":   appendRemote,
		"{port}":     func(b []byte, x *Exchange) []byte { return appendInt(b, int(x.From.Port())) },
		"{>id}":      func(b []byte, x *Exchange) []byte { return appendInt(b, int(binary.BigEndian.Uint16(x.Request))) },
		"{>do}":      func(b []byte, x *Exchange) []byte { return strconv.AppendBool(b, x.DNSSECOK) },
		"{>bufsize}": func(b []byte, x *Exchange) []byte { return appendInt(b, x.clientLimit()) },
		"{rcode}":    func(b []byte, x *Exchange) []byte { return append(b, dns.RcodeToString[x.Answer.Rcode]...) },
		"{rsize}":    func(b []byte, x *Exchange) []byte { return appendInt(b, x.ResponseSize) },
		"{>rflags}":  appendFlags,
		"{duration}": appendDuration,
	}
)

// compileFormat takes anything in braces that is no placeholder for text, as the plugin does.
func compileFormat(text string) (format, error) {
	f := format{end: "[INFO] "}
	done := 0
	for _, span := range placeholder.FindAllStringIndex(text, -1) {
		name := text[span[0]:span[1]]
		f.end += text[done:span[0]]
		done = span[1]
		switch {
		case name == "{local}" || strings.HasPrefix(name, "{/"):
			return format{}, errors.New("log with " + name)
		case values[name] != nil:
			f.fields = append(f.fields, field{before: f.end, value: values[name]})
			f.end = ""
		default:
			f.end += cmp.Or(constants[name], name)
		}
	}
	f.end = strings.TrimSuffix(f.end+text[done:], "\n") + "\n"
	return f, nil
}

func (f format) appendLine(line []byte, x *Exchange) []byte {
	for _, field := range f.fields {
		line = append(line, field.before...)
		line = field.value(line, x)
	}
	return append(line, f.end...)
}

func appendInt(line []byte, n int) []byte { return strconv.AppendInt(line, int64(n), 10) }

// appendName spells an ordinary host name itself. The library spells any other, and escapes what could forge a line.
func appendName(line []byte, x *Exchange) []byte {
	start := len(line)
	for rest := x.Question.Spelled; rest[0] != 0; rest = rest[rest[0]+1:] {
		for i := range int(rest[0]) {
			b := dnsname.Lower(rest[i+1])
			isOrdinary := 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '-' || b == '_'
			if !isOrdinary {
				return append(line[:start], dns.Name(x.Question.Name.String()).String()...)
			}
			line = append(line, b)
		}
		line = append(line, '.')
	}
	if len(line) == start { // the root
		return append(line, '.')
	}
	return line
}

func appendProto(line []byte, x *Exchange) []byte {
	if x.Stream {
		return append(line, "tcp"...)
	}
	return append(line, "udp"...)
}

func appendRemote(line []byte, x *Exchange) []byte {
	address := x.From.Addr().Unmap()
	if address.Is4() {
		return address.AppendTo(line)
	}
	line = append(line, '[')
	line = address.AppendTo(line)
	return append(line, ']')
}

// appendFlags knows only the flags that a zone's answer can have.
func appendFlags(line []byte, x *Exchange) []byte {
	const checkingDisabled = 0x10
	line = append(line, "qr"...)
	if x.Answer.Authoritative {
		line = append(line, ",aa"...)
	}
	if x.Reply[2]&wire.RecursionDesired != 0 {
		line = append(line, ",rd"...)
	}
	if x.Reply[3]&checkingDisabled != 0 {
		line = append(line, ",cd"...)
	}
	return line
}

func appendDuration(line []byte, x *Exchange) []byte {
	line = strconv.AppendFloat(line, x.Duration.Seconds(), 'f', -1, 64)
	return append(line, 's')
}
