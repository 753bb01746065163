---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: planets.test.example.com
spec:
  group: test.example.com
  names:
    kind: Planet
    listKind: PlanetList
    plural: planets
    singular: planet
  scope: Cluster
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              color:
                type: string
              data:
                additionalProperties:
                  type: string
                type: object
              keys:
                items:
                  type: string
                type: array
              size:
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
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
              count:
                format: int64
                type: integer
              details:
                additionalProperties:
                  type: string
                type: object
              id:
                type: string
              items:
                items:
                  type: string
                type: array
              observedGeneration:
                format: int64
                type: integer
              progress:
                additionalProperties:
                  properties:
                    object:
                      type: string
                    steps:
                      items:
                        properties:
                          attempts:
                            type: integer
                          baseRound:
                            type: integer
                          cause:
                            type: string
                          failedToken:
                            type: string
                          generation:
                            format: int64
                            type: integer
                          inputDigest:
                            type: string
                          interrupted:
                            type: boolean
                          keptInput:
                            type: string
                          key:
                            type: string
                          lastSuccess:
                            type: string
                          message:
                            type: string
                          name:
                            type: string
                          nested:
                            type: boolean
                          nextAttempt:
                            type: string
                          operation:
                            type: boolean
                          reason:
                            type: string
                          removable:
                            type: boolean
                          result:
                            type: string
                          retryDigest:
                            type: string
                          round:
                            type: integer
                          specDigest:
                            type: string
                          started:
                            type: string
                          starting:
                            type: string
                          state:
                            type: string
                          token:
                            type: string
                          waitingSince:
                            type: string
                        required:
                        - name
                        - state
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    uid:
                      type: string
                    version:
                      type: integer
                  required:
                  - object
                  - uid
                  - version
                  type: object
                type: object
              size:
                enum:
                - small
                - medium
                - large
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: widgets.test.example.com
spec:
  group: test.example.com
  names:
    kind: Widget
    listKind: WidgetList
    plural: widgets
    singular: widget
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              color:
                type: string
              data:
                additionalProperties:
                  type: string
                type: object
              keys:
                items:
                  type: string
                type: array
              size:
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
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
              count:
                format: int64
                type: integer
              details:
                additionalProperties:
                  type: string
                type: object
              id:
                type: string
              items:
                items:
                  type: string
                type: array
              observedGeneration:
                format: int64
                type: integer
              progress:
                additionalProperties:
                  properties:
                    object:
                      type: string
                    steps:
                      items:
                        properties:
                          attempts:
                            type: integer
                          baseRound:
                            type: integer
                          cause:
                            type: string
                          failedToken:
                            type: string
                          generation:
                            format: int64
                            type: integer
                          inputDigest:
                            type: string
                          interrupted:
                            type: boolean
                          keptInput:
                            type: string
                          key:
                            type: string
                          lastSuccess:
                            type: string
                          message:
                            type: string
                          name:
                            type: string
                          nested:
                            type: boolean
                          nextAttempt:
                            type: string
                          operation:
                            type: boolean
                          reason:
                            type: string
                          removable:
                            type: boolean
                          result:
                            type: string
                          retryDigest:
                            type: string
                          round:
                            type: integer
                          specDigest:
                            type: string
                          started:
                            type: string
                          starting:
                            type: string
                          state:
                            type: string
                          token:
                            type: string
                          waitingSince:
                            type: string
                        required:
                        - name
                        - state
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    uid:
                      type: string
                    version:
                      type: integer
                  required:
                  - object
                  - uid
                  - version
                  type: object
                type: object
              size:
                enum:
                - small
                - medium
                - large
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
