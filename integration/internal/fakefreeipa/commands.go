package fakefreeipa

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// command is a request. An option of one value is a list of one.
type command struct {
	method  string
	args    []string
	options map[string][]string
}

func (c command) flag(name string) bool { return slices.Equal(c.options[name], []string{"true"}) }

// commandOptions has each command's options beside "version". "*record" stands for those of the types.
var commandOptions = map[string][]string{
	"dnszone_find":        {"all", "raw", "sizelimit", "timelimit"},
	"dnsforwardzone_find": {"all", "raw", "sizelimit", "timelimit"},
	"dnsrecord_find":      {"all", "raw", "sizelimit", "timelimit"},
	"dnsrecord_add":       {"*record", "dnsttl", "force"},
	"dnsrecord_mod":       {"dnsttl", "addattr", "delattr"},
	"dnsrecord_del":       {"*record"},
}

func readCommand(r *http.Request) (command, *failure) {
	var request struct {
		Method string
		Params []json.RawMessage
	}
	var options map[string]json.RawMessage
	if r.Header.Get("Content-Type") != "application/json" || json.NewDecoder(r.Body).Decode(&request) != nil || len(request.Params) != 2 {
		return command{}, fail("JSONError", "params must contain [args, options]")
	}
	cmd := command{method: request.Method, options: map[string][]string{}}
	if json.Unmarshal(request.Params[0], &cmd.args) != nil || cmd.args == nil || json.Unmarshal(request.Params[1], &options) != nil {
		return command{}, fail("JSONError", "args must be a list, and options a dict")
	}
	known := commandOptions[cmd.method]
	if known == nil {
		return command{}, fail("CommandError", "unknown command '%s'", cmd.method)
	}
	for name, raw := range options {
		_, isType := fieldCounts[name]
		if name != "version" && !slices.Contains(known, name) && (!isType || known[0] != "*record") {
			return command{}, fail("OptionError", "Unknown option: %s", name)
		}
		var values []string
		if json.Unmarshal(raw, &values) != nil {
			values = []string{strings.Trim(string(raw), `"`)}
		}
		cmd.options[name] = values
	}
	minor, err := strconv.Atoi(strings.TrimPrefix(strings.Join(cmd.options["version"], ""), "2."))
	if err != nil || minor > 257 {
		return command{}, fail("VersionError", "%v client incompatible with 2.257 server", cmd.options["version"])
	}
	return cmd, nil
}

func (s *State) run(cmd command) (any, *failure) {
	if !strings.HasPrefix(cmd.method, "dnsrecord_") {
		return s.findZones(cmd), nil
	}
	writes := cmd.method != "dnsrecord_find"
	if len(cmd.args) == 0 || writes != (len(cmd.args) == 2) {
		return nil, fail("ValidationError", "wrong number of arguments")
	}
	if writes && s.BeforeWrite != nil {
		s.BeforeWrite(s)
		s.BeforeWrite = nil
	}
	zone := s.Zones[cmd.args[0]]
	switch {
	case zone == nil:
		return nil, fail("NotFound", "%s: DNS zone not found", cmd.args[0])
	case zone.Forward:
		return nil, fail("ValidationError", "invalid 'dnszoneidnsname': only master zones can contain records")
	case !writes:
		return s.findRecords(cmd, zone), nil
	}
	s.Writes = append(s.Writes, cmd.method+" "+cmd.args[1])
	label := Label(cmd.args[1], cmd.args[0])
	return map[string]any{"value": map[string]string{"__dns_name__": label}}, zone.write(cmd, label)
}

func (s *State) findZones(cmd command) any {
	var found []Entry
	for _, name := range slices.Sorted(maps.Keys(s.Zones)) {
		if s.Zones[name].Forward == (cmd.method == "dnsforwardzone_find") {
			zone := s.Zones[name].Entries["@"].clone()
			zone["idnsname"] = []string{name}
			found = append(found, zone)
		}
	}
	return s.searchResult(cmd, found)
}

func (s *State) findRecords(cmd command, zone *Zone) any {
	var found []Entry
	for _, label := range slices.Sorted(maps.Keys(zone.Entries)) {
		entry := zone.Entries[label].clone()
		entry["idnsname"] = []string{label}
		entry["objectclass"] = []string{"top", "idnsrecord"}
		if label == "@" {
			entry["objectclass"] = append(entry["objectclass"], "idnszone")
		}
		found = append(found, entry)
	}
	return s.searchResult(cmd, found)
}

func (s *State) searchResult(cmd command, found []Entry) any {
	limit := 100 // ipaSearchRecordsLimit
	if asked := cmd.options["sizelimit"]; asked != nil {
		limit, _ = strconv.Atoi(asked[0])
	}
	truncated := false
	for _, limit := range []int{limit, s.DirectoryLimit} {
		if limit > 0 && len(found) > limit {
			found, truncated = found[:limit], true
		}
	}
	result := []map[string]any{}
	for _, entry := range found {
		result = append(result, s.show(cmd, entry))
	}
	return map[string]any{"result": result, "count": len(result), "truncated": truncated, "summary": nil}
}

// show has the directory's own spelling with raw, and without it wraps names. Text that is not UTF-8 is wrapped as bytes.
func (s *State) show(cmd command, entry Entry) map[string]any {
	hostsRead := []string{"aaaarecord", "arecord", "cnamerecord", "idnsname", "objectclass", "ptrrecord"}
	spelling := strings.NewReplacer("record", "Record", "idnsname", "idnsName", "dnsttl", "dNSTTL", ";type", ";TYPE")
	shown := map[string]any{"dn": "idnsname=" + entry["idnsname"][0] + ",cn=dns,dc=example,dc=net"}
	for attribute, values := range entry {
		_, isType := fieldCounts[attribute]
		if s.AsHost && !slices.Contains(hostsRead, attribute) || !cmd.flag("all") && !isType && attribute != "idnsname" {
			continue
		}
		var items []any
		for _, value := range values {
			switch {
			case strings.ToValidUTF8(value, "") != value:
				items = append(items, map[string][]byte{"__base64__": []byte(value)})
			case attribute == "idnsname" && !cmd.flag("raw"):
				items = append(items, map[string]string{"__dns_name__": value})
			default:
				items = append(items, value)
			}
		}
		if cmd.flag("raw") {
			attribute = spelling.Replace(attribute)
		}
		shown[attribute] = items
	}
	return shown
}
