package fakecloudflare

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

const (
	// MaxBatch is the number of changes in a batch on the free plan.
	MaxBatch = 200
	// maxRecordBytes bounds a record on the wire, and maxSetContent the contents of one name and type.
	maxRecordBytes, maxSetContent = 4096, 8192
)

type batchRequest struct {
	Deletes []struct {
		ID string `json:"id"`
	} `json:"deletes"`
	// A patch is the fields that it replaces. The fake takes none that changes a record's data.
	Patches []struct {
		ID   string `json:"id"`
		Name string `json:"name"`
		Type string `json:"type"`
		TTL  uint32 `json:"ttl"`
	} `json:"patches"`
	Posts []Record `json:"posts"`
}

type batchResult struct {
	Deletes []Record `json:"deletes"`
	Patches []Record `json:"patches"`
	Puts    []Record `json:"puts"`
	Posts   []Record `json:"posts"`
}

func (s *Server) serveBatch(w http.ResponseWriter, r *http.Request, z *zone) {
	var request batchRequest
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&request)
	if err != nil || r.Header.Get("Content-Type") != "application/json" {
		fail(w, invalid(9207, "The body is not valid: %v", err))
		return
	}
	size := len(request.Deletes) + len(request.Patches) + len(request.Posts)
	if size == 0 || size > MaxBatch {
		fail(w, invalid(1004, "A batch has 1 to %d changes, not %d", MaxBatch, size))
		return
	}
	// The changes are made in a copy, so that a failure leaves none of them.
	draft := *z
	draft.records = slices.Clone(z.records)
	result, refusal := s.transact(&draft, request)
	if refusal != nil {
		fail(w, refusal)
		return
	}
	*z = draft
	succeed(w, result, resultInfo{})
}

func (s *Server) transact(z *zone, request batchRequest) (result batchResult, refusal *apiError) {
	for _, change := range request.Deletes {
		gone, refusal := z.remove(change.ID)
		if refusal != nil {
			return result, refusal
		}
		result.Deletes = append(result.Deletes, gone)
	}
	for _, change := range request.Patches {
		r, refusal := z.remove(change.ID)
		if refusal != nil {
			return result, refusal
		}
		r.Name, r.Type, r.TTL = change.Name, change.Type, change.TTL
		if refusal := z.check(r); refusal != nil {
			return result, refusal
		}
		z.records = append(z.records, r)
		result.Patches = append(result.Patches, r)
	}
	for _, r := range request.Posts {
		if refusal := checkNew(r); refusal != nil {
			return result, refusal
		}
		r.ID, r.Name = s.newID(), strings.ToLower(r.Name)
		r.normalize()
		if refusal := z.check(r); refusal != nil {
			return result, refusal
		}
		z.records = append(z.records, r)
		result.Posts = append(result.Posts, r)
	}
	return result, nil
}

func (z *zone) remove(id string) (Record, *apiError) {
	at := slices.IndexFunc(z.records, func(r Record) bool { return r.ID == id })
	if at < 0 {
		return Record{}, &apiError{http.StatusNotFound, 81044, "No record has that ID"}
	}
	r := z.records[at]
	if r.Meta.ReadOnly {
		return Record{}, invalid(1043, "The record is read-only")
	}
	z.records = slices.Delete(z.records, at, at+1)
	return r, nil
}

// checkNew refuses the fields that a request may not have.
func checkNew(r Record) *apiError {
	fields := dataFields[r.Type]
	switch {
	case r.ID != "" || r.Meta != Meta{}:
		return invalid(9207, "The ID and the meta are read-only")
	case (fields == nil) == (r.Content == "") || len(r.Data) != len(fields):
		return invalid(9101, "A record of the type %s has content, or else the data %v", r.Type, fields)
	case r.Type == "TXT" && !strings.HasPrefix(r.Content, `"`):
		return invalid(9015, "The content of a TXT record is quoted character strings")
	case r.Proxied && !slices.Contains([]string{"A", "AAAA", "CNAME"}, r.Type):
		return invalid(9004, "This type cannot be proxied")
	}
	return nil
}

// check says why a record cannot join the zone.
func (z *zone) check(r Record) *apiError {
	rr, err := r.RR()
	switch {
	case err != nil:
		return invalid(9000, "The record is not valid: %v", err)
	case r.Name != z.Name && !strings.HasSuffix(r.Name, "."+z.Name):
		return invalid(9000, "The name is not in the zone")
	case r.TTL != 1 && (r.TTL < 60 || r.TTL > 86400):
		return invalid(9021, "A TTL is 1, or from 60 to 86400")
	case dns.Len(rr) > maxRecordBytes:
		return invalid(1004, "The record is too large")
	}
	content, delegated := len(r.Content), false
	for _, other := range z.records {
		if other.Name != r.Name {
			continue
		}
		if conflict(r.Type, other.Type) || conflict(other.Type, r.Type) {
			return invalid(81053, "The name already has a record of the type %s", other.Type)
		}
		delegated = delegated || other.Type == "NS"
		if other.Type == r.Type {
			content += len(other.Content)
			twin, err := other.RR()
			if err == nil && dns.IsDuplicate(rr, twin) {
				return invalid(81058, "The zone already has that record")
			}
		}
	}
	switch {
	case content > maxSetContent:
		return invalid(1004, "The records of that name and type are too long together")
	case r.Type == "DS" && !delegated:
		return invalid(1004, "A DS record needs NS records at its name")
	}
	return nil
}

// conflict has the pairs of types that cannot share a name. Cloudflare lets a CNAME stand beside the others, such as TXT.
func conflict(a, b string) bool {
	return a == "CNAME" && slices.Contains([]string{"A", "AAAA", "CNAME", "NS"}, b)
}
