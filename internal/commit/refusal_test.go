package commit

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/headway/headway/internal/testapi"
)

// The files hold what kube-apiserver 1.30.3 and 1.34.3 answered to a patch of the status,
// by the field that it set. Each value of "id" broke another CEL rule or policy.
func TestRealAnswersAreUnderstoodAndNeverQuoted(t *testing.T) {
	const rule, policy = "the status by a rule (think big)", "refused: ValidatingAdmissionPolicy 'sizes' with binding 'sizes' denied request: think big"
	wanted := map[string]struct{ text, path string }{
		"count:0":                             {"refused status.count (FieldValueInvalid):", "count"},
		"size:s3cr3t":                         {"refused status.size (FieldValueNotSupported):", "size"},
		"at:s3cr3t":                           {"refused status.at (FieldValueTypeInvalid):", "at"},
		"usage:{}":                            {"refused status.usage.used (FieldValueRequired):", "usage.used"},
		"tags:[s3cr3t,s3cr3t]":                {"refused status.tags[1] (FieldValueDuplicate):", "tags[1]"},
		"ports:[{name:s3cr3t},{name:s3cr3t}]": {"refused status.ports[1] (FieldValueDuplicate):", "ports[1]"},
		"nope:s3cr3t":                         {"would prune status.nope:", "nope"},
		"token:s3cr3t":                        {"refused status.token (think big):", "token"},
		"id:statuspath":                       {"refused status.id (think big):", "id"},
		"one:{a:s3cr3t,b:x}":                  {text: `"one" must validate one and only one schema`},
		"id:root":                             {text: rule},
		"id:forb":                             {text: rule},
		"id:req":                              {text: rule},
		"id:specpath":                         {text: rule},
		"id:digit":                            {text: "by a rule (2 sizes: medium or large)"},
		"id:dup":                              {text: "refused a part of the status:"},
		"id:status":                           {text: "by a rule (failed rule: !has(self.id) || self.id != 'status')"},
		"id:p422":                             {text: policy},
		"id:p403":                             {text: policy},
	}
	for _, version := range []string{"1.30", "1.34"} {
		data, err := os.ReadFile("testdata/refusals-" + version + ".json")
		require.NoError(t, err)
		var answers map[string]metav1.Status
		require.NoError(t, json.Unmarshal(data, &answers))
		for sent, want := range wanted {
			t.Run(version+" "+sent, func(t *testing.T) {
				r := refusalOf(&apierrors.StatusError{ErrStatus: answers[sent]})
				require.NotNil(t, r)
				assert.Contains(t, r.Error(), want.text)
				assert.NotRegexp(t, "s3cr3t|managedFields|not checked", r.Error())
				if want.path == "" {
					assert.Nil(t, r.paths)
				} else {
					assert.Equal(t, []string{want.path}, r.paths)
				}
			})
		}
	}
}

func TestNoKindOfValueIsQuoted(t *testing.T) {
	for _, value := range []any{`s3cr3t": x`, 31337, []string{"s3cr3t"}, map[string]string{"a": "s3cr3t"}, metav1.Condition{Type: "s3cr3t"}} {
		for _, path := range []string{"status", "status.id", "spec.id"} {
			r := refusalOf(apierrors.NewInvalid(testapi.WidgetKind.GroupKind(), "w", field.ErrorList{field.Invalid(field.NewPath(path), value, "bad")}))
			assert.NotRegexp(t, "s3cr3t|31337", r.Error())
		}
	}
}
