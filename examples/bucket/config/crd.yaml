---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: buckets.demo.example.com
spec:
  group: demo.example.com
  names:
    kind: Bucket
    listKind: BucketList
    plural: buckets
    singular: bucket
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Bucket is a storage bucket in a cloud.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: BucketSpec is what a user asks for.
            properties:
              policy:
                description: Policy says who may use the bucket.
                type: string
              region:
                description: Region is where the bucket is. A new region means a new
                  bucket.
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            description: BucketStatus is what the operator has brought about.
            properties:
              conditions:
                description: Conditions has Ready, and Reconciling or Stalled while
                  that is False.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: -1
                description: ObservedGeneration is the generation that the conditions
                  judge.
                format: int64
                type: integer
              progress:
                additionalProperties:
                  description: Ledger is one controller's records for one object.
                  properties:
                    object:
                      description: Object is the group, kind, namespace and name of
                        the object.
                      type: string
                    steps:
                      description: Steps are the records, sorted by name.
                      items:
                        description: Record is what is known about one step.
                        properties:
                          attempts:
                            description: Attempts counts the failures since the step
                              was last opened.
                            type: integer
                          baseRound:
                            description: BaseRound is the last round before a removable
                              key joined its list.
                            type: integer
                          cause:
                            description: Cause is why the step was last opened, if
                              not for its first run.
                            type: string
                          failedToken:
                            description: FailedToken is that of the last operation
                              that failed, unless one has succeeded since.
                            type: string
                          generation:
                            description: Generation is the object's generation when
                              the step was opened.
                            format: int64
                            type: integer
                          inputDigest:
                            description: InputDigest identifies the step's input.
                            type: string
                          interrupted:
                            description: Interrupted is set if the last attempt was
                              cut short.
                            type: boolean
                          keptInput:
                            description: KeptInput is the input of the last success
                              as a JSON array, if the step asked to keep it.
                            type: string
                          key:
                            description: Key is a removable key, escaped, if it is
                              too long for the name.
                            type: string
                          lastSuccess:
                            description: LastSuccess is when a Once step last succeeded.
                            type: string
                          message:
                            description: Message is the start of the last error's
                              text.
                            type: string
                          name:
                            description: Name is the step's name, after those of its
                              parents and a slash.
                            type: string
                          nested:
                            description: Nested is set if the step has to run to reach
                              the steps inside it.
                            type: boolean
                          nextAttempt:
                            description: NextAttempt is when the step is due.
                            type: string
                          operation:
                            description: Operation is set once an operation of the
                              step has succeeded.
                            type: boolean
                          reason:
                            description: Reason names the last error.
                            type: string
                          removable:
                            description: Removable is set for a key that has to be
                              removed when it leaves.
                            type: boolean
                          result:
                            description: |-
                              Result is the result of the last success as JSON, if the step has one, or
                              "unfinished:" and what a later attempt has left.
                            type: string
                          retryDigest:
                            description: RetryDigest identifies the retry annotation's
                              value when the step was opened.
                            type: string
                          round:
                            description: Round numbers the step's idempotency keys,
                              if it uses any.
                            type: integer
                          specDigest:
                            description: SpecDigest identifies the object's desired
                              state when the step was opened.
                            type: string
                          started:
                            description: Started is when the step was last opened.
                              Its deadline counts from here.
                            type: string
                          starting:
                            description: Starting is the idempotency key of an operation
                              that may have been started.
                            type: string
                          state:
                            description: State is Pending, Running, Waiting, Retrying,
                              Failed, Exhausted or Succeeded.
                            type: string
                          token:
                            description: Token is the token of the running operation,
                              as JSON.
                            type: string
                          waitingSince:
                            description: |-
                              WaitingSince is when the current wait began. For a Retrying step it is when the
                              delay that its error asked for ends.
                            type: string
                        required:
                        - name
                        - state
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    uid:
                      description: UID is the UID of the object.
                      type: string
                    version:
                      description: Version is the version of the record format.
                      type: integer
                  required:
                  - object
                  - uid
                  - version
                  type: object
                description: Progress has a record for each step.
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
