package sitepages

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/bytesize"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/console/web"
)

// setting is one field of the tenant's form, named as in the engine. The engine judges the values: read only gives them their type.
type setting struct {
	name string
	// text is what the form shows of a tenant.
	text string
	// read puts what the visitor has entered into the request.
	read func(*web.Form) error
}

// settingsOf ties the form's fields to the tenant that they show, and to the request that they fill in.
func settingsOf(t api.Tenant, request *api.TenantRequest) []setting {
	return []setting{
		indexSetting(t.Index, &request.Index),
		listSetting("networks", t.Networks, &request.Networks),
		listSetting("allowed_zones", t.AllowedZones, &request.AllowedZones),
		listSetting("pools", t.Pools, &request.Pools),
		pairsSetting("pool_attributes", t.PoolAttributes, &request.PoolAttributes),
		listSetting("entity_ids", t.EntityIDs, &request.EntityIDs),
		listSetting("group_ids", t.GroupIDs, &request.GroupIDs),
		listSetting("allow_update_from", t.AllowUpdateFrom, &request.AllowUpdateFrom),
		switchSetting("auto_ptr", t.AutoPTR, &request.AutoPTR),
		switchSetting("allow_subdomains", t.AllowSubdomains, &request.AllowSubdomains),
		switchSetting("allow_wildcards", t.AllowWildcards, &request.AllowWildcards),
		switchSetting("allow_apex", t.AllowApex, &request.AllowApex),
		switchSetting("allow_ip_sans", t.AllowIPSANs, &request.AllowIPSANs),
		switchSetting("allow_client_certs", t.AllowClientCerts, &request.AllowClientCerts),
		limitSetting("max_records", strconv.Itoa(t.MaxRecords), parseCount, &request.MaxRecords),
		limitSetting("max_bytes", exactSize(t.MaxBytes), bytesize.Parse, &request.MaxBytes),
		limitSetting("max_update_rate", strconv.Itoa(t.MaxUpdateRate), parseCount, &request.MaxUpdateRate),
		limitSetting("max_keys", strconv.Itoa(t.MaxKeys), parseCount, &request.MaxKeys),
		limitSetting("max_zones", strconv.Itoa(t.MaxZones), parseCount, &request.MaxZones),
		limitSetting("max_certs", strconv.Itoa(t.MaxCerts), parseCount, &request.MaxCerts),
		pairsSetting("metadata", t.Metadata, &request.Metadata),
	}
}

func indexSetting(index api.Index, into **api.Index) setting {
	text := ""
	if index != api.NoIndex {
		text = strconv.FormatInt(int64(index), 10)
	}
	return setting{"index", text, func(form *web.Form) error {
		if form.Get("index") == "" {
			*into = new(api.NoIndex)
			return nil
		}
		number, err := parseCount(form.Get("index"))
		*into = new(api.Index(number))
		return err
	}}
}

func listSetting[List ~[]string](name string, items []string, into *List) setting {
	return setting{name, strings.Join(items, ", "), func(form *web.Form) error {
		*into = form.List(name)
		return nil
	}}
}

func switchSetting(name string, on bool, into **bool) setting {
	text := ""
	if on {
		text = "on"
	}
	return setting{name, text, func(form *web.Form) error {
		*into = new(form.Checked(name))
		return nil
	}}
}

func limitSetting(name, text string, parse func(string) (int, error), into **int) setting {
	return setting{name, text, func(form *web.Form) error {
		number, err := parse(form.Get(name))
		*into = &number
		return err
	}}
}

func parseCount(text string) (int, error) {
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("give a whole number in digits alone, from 0 to 2147483647")
	}
	return int(number), nil
}

func pairsSetting(name string, pairs map[string]string, into *map[string]string) setting {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		lines = append(lines, key+"="+pairs[key])
	}
	return setting{name, strings.Join(lines, "\n"), func(form *web.Form) (err error) {
		*into, err = parsePairs(form.Get(name), pairs)
		return err
	}}
}

// parsePairs reads a key=value on each line. A line that shows one of the old pairs gives that very pair, because the API
// allows what a line cannot tell apart: a key with = in it, or a value with space around it.
func parsePairs(text string, old map[string]string) (map[string]string, error) {
	oldKeys := map[string]string{}
	for key, value := range old {
		oldKeys[strings.TrimSpace(key+"="+value)] = key
	}
	pairs := map[string]string{}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		key, value, isPair := strings.Cut(line, "=")
		if !isPair {
			return nil, fault.Usage("%.40q has no =: write one key=value on each line", line)
		}
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if oldKey, isOld := oldKeys[line]; isOld {
			key, value = oldKey, old[oldKey]
		}
		if _, repeated := pairs[key]; repeated {
			return nil, fault.Usage("%.40q is there twice: give each key one line", key)
		}
		pairs[key] = value
	}
	return pairs, nil
}

// splitRefusal parts an engine's refusal that begins with the name of a field. For any other error the field is empty.
func splitRefusal(err error) (field string, refusal error) {
	call, isCall := errors.AsType[*api.Error](err)
	if !isCall || call.Code != api.CodeInvalid {
		return "", err
	}
	field, cause, found := strings.Cut(call.Message, ": ")
	if !found || strings.Contains(field, " ") {
		return "", err
	}
	return field, fault.Usage("%s", cause)
}
