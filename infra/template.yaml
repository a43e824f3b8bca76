AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Tocsin, a notification and alert delivery service

Parameters:
  AdminKeyHash:
    Type: String
    NoEcho: true
    AllowedPattern: "[0-9a-fA-F]{64}"
    Description: The SHA-256 of the admin key, in hexadecimal. AWS never sees the key itself.
  PublicUrl:
    Type: String
    Default: ""
    Description: The URL of a custom domain in front of the API. If empty, the API's own.
  MailFrom:
    Type: String
    Default: ""
    AllowedPattern: "([^ <>@]+@[^ <>@]+)?"
    Description: The bare address that e-mail comes from, verified in SES unless SmtpUrl is set. If empty, there is no e-mail.
  SmtpUrl:
    Type: String
    Default: ""
    NoEcho: true
    Description: A mail server to use in place of SES.
  SmsProvider:
    Type: String
    Default: ""
    AllowedValues: ["", sns]
    Description: Who carries SMS. If empty, there is no SMS.
  SmsReceipts:
    Type: String
    Default: ""
    AllowedValues: ["", logs]
    Description: Reads SNS's delivery status log for SMS. Both of its log groups must exist.
  PhoneFrom:
    Type: String
    Default: ""
    Description: The End User Messaging number or pool that calls come from. If empty, there are no calls.
  FaxAddress:
    Type: String
    Default: ""
    Description: The address of an e-mail-to-fax service, with a placeholder for the number. If empty, there is no fax.
  XmppAccount:
    Type: String
    Default: ""
    Description: Tocsin's address on an XMPP server. If empty, there is no XMPP.
  XmppPassword:
    Type: String
    Default: ""
    NoEcho: true
    Description: That account's password.
  XmppServer:
    Type: String
    Default: ""
    Description: HOST:PORT of the XMPP server, if DNS does not name it.
  XmppRooms:
    Type: String
    Default: ""
    Description: The domain of the XMPP server's multi-user chat service. If empty, there are no rooms.
  AllowNets:
    Type: String
    Default: ""
    Description: Private networks that webhooks may reach, as CIDRs separated by commas.
  RetrySchedule:
    Type: String
    Default: 10m,10m,10m,30m,30m,30m
    Description: The waits between attempts.
  Retention:
    Type: String
    Default: 30d
    Description: How long a resolved delivery and its message are kept.
  PhoneRegion:
    Type: String
    Default: ""
    Description: The region, such as CN, in whose national form phone numbers may be typed.
  TimeZone:
    Type: String
    Default: UTC
    Description: The time zone of the console and of working hours, such as Asia/Shanghai.
  HeartbeatUrl:
    Type: String
    Default: ""
    NoEcho: true
    Description: A URL that each good tick calls.
  OperatorEmail:
    Type: String
    Default: ""
    Description: Who CloudWatch tells when Tocsin itself stops working. AWS first mails a link to confirm.
  TickState:
    Type: String
    Default: ENABLED
    AllowedValues: [ENABLED, DISABLED]
    Description: Without the tick, no alarm goes out, and a job whose queue message is lost never runs.
  Workers:
    Type: String
    Default: running
    AllowedValues: [running, paused]
    Description: While paused, requests are stored and nothing is sent. For moving an installation.
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
    Description: The processor that the code was built for.
  Subnets:
    Type: String
    Default: ""
    AllowedPattern: "(subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*)?"
    Description: Private subnets from which to reach an intranet, separated by commas. If empty, there is no VPC.
  SecurityGroups:
    Type: String
    Default: ""
    AllowedPattern: "(sg-[0-9a-f]+(,sg-[0-9a-f]+)*)?"
    Description: The security groups of the functions in those subnets, separated by commas.
  ApiRate:
    Type: Number
    Default: 500
    MinValue: 1
    Description: The requests a second that each route takes before it answers 429.
  ApiBurst:
    Type: Number
    Default: 1000
    MinValue: 1
    Description: The requests that each route takes at once.
  Log:
    Type: String
    Default: info
    AllowedValues: [error, warn, info, debug]
    Description: The least level that is logged.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How long logs are kept.

Rules:
  VpcIsWhole:
    Assertions:
      - AssertDescription: Subnets and SecurityGroups go together. Set both or neither.
        Assert: !Or
          - !And [!Equals [!Ref Subnets, ""], !Equals [!Ref SecurityGroups, ""]]
          - !And [!Not [!Equals [!Ref Subnets, ""]], !Not [!Equals [!Ref SecurityGroups, ""]]]
  ChinaHasNoProviders:
    RuleCondition: !Or [!Equals [!Ref AWS::Region, cn-north-1], !Equals [!Ref AWS::Region, cn-northwest-1]]
    Assertions:
      - AssertDescription: China has no SES. Set SmtpUrl along with MailFrom.
        Assert: !Or [!Equals [!Ref MailFrom, ""], !Not [!Equals [!Ref SmtpUrl, ""]]]
      - AssertDescription: AWS carries no SMS or calls in China. Leave SmsProvider, SmsReceipts and PhoneFrom empty, and add a gateway.
        Assert: !And [!Equals [!Ref SmsProvider, ""], !Equals [!Ref SmsReceipts, ""], !Equals [!Ref PhoneFrom, ""]]

Conditions:
  InChina: !Or [!Equals [!Ref AWS::Region, cn-north-1], !Equals [!Ref AWS::Region, cn-northwest-1]]
  IsPaused: !Equals [!Ref Workers, paused]
  HasVpc: !And [!Not [!Equals [!Ref Subnets, ""]], !Not [!Equals [!Ref SecurityGroups, ""]]]
  HasRoomsInVpc: !And [!Condition HasVpc, !Not [!Equals [!Ref XmppRooms, ""]]]
  HasPublicUrl: !Not [!Equals [!Ref PublicUrl, ""]]
  HasOperatorEmail: !Not [!Equals [!Ref OperatorEmail, ""]]
  UsesSes: !And [!Not [!Condition InChina], !Not [!Equals [!Ref MailFrom, ""]], !Equals [!Ref SmtpUrl, ""]]
  UsesSns: !Equals [!Ref SmsProvider, sns]
  ReadsSmsLog: !Equals [!Ref SmsReceipts, logs]
  UsesVoice: !And [!Not [!Condition InChina], !Not [!Equals [!Ref PhoneFrom, ""]]]
  UsesSnsOrVoice: !Or [!Condition UsesSns, !Condition UsesVoice]
  HasProvider: !Or [!Condition UsesSes, !Condition UsesSnsOrVoice]
  GetsReceipts: !Or [!Condition UsesSes, !Condition UsesVoice]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    MemorySize: 256
    Timeout: 29
    # As text, lines arrive unwrapped, which embedded metrics need.
    LoggingConfig: {LogGroup: !Ref Logs, LogFormat: Text}
    Environment:
      Variables:
        TOCSIN_STACK: !Ref AWS::StackName
        TOCSIN_LOG: !Ref Log
        TOCSIN_TABLE: !Ref Table
        TOCSIN_QUEUE_URL: !Ref FreshQueue
        TOCSIN_BULK_QUEUE_URL: !Ref BulkQueue
        TOCSIN_ADMIN_KEY_HASH: !Ref AdminKeyHash
        TOCSIN_PUBLIC_URL: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt Gateway.ApiEndpoint]
        TOCSIN_MAIL_FROM: !Ref MailFrom
        TOCSIN_SMS_PROVIDER: !Ref SmsProvider
        TOCSIN_PHONE_FROM: !Ref PhoneFrom
        TOCSIN_FAX_ADDRESS: !Ref FaxAddress
        TOCSIN_XMPP_ACCOUNT: !Ref XmppAccount
        TOCSIN_XMPP_SERVER: !Ref XmppServer
        TOCSIN_XMPP_ROOMS: !Ref XmppRooms
        TOCSIN_ALLOW_NETS: !Ref AllowNets
        TOCSIN_RETRY_SCHEDULE: !Ref RetrySchedule
        TOCSIN_RETENTION: !Ref Retention
        TOCSIN_PHONE_REGION: !Ref PhoneRegion
        TOCSIN_TIME_ZONE: !Ref TimeZone

Resources:
  # ---- Store, queues and logs

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: due_pk, AttributeType: S}
        - {AttributeName: due_sk, AttributeType: S}
        - {AttributeName: listing_pk, AttributeType: S}
        - {AttributeName: listing_sk, AttributeType: S}
        - {AttributeName: standing_pk, AttributeType: S}
        - {AttributeName: standing_sk, AttributeType: S}
        - {AttributeName: unsettled_pk, AttributeType: S}
        - {AttributeName: unsettled_sk, AttributeType: S}
        - {AttributeName: cases_pk, AttributeType: S}
        - {AttributeName: cases_sk, AttributeType: S}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema: [{AttributeName: due_pk, KeyType: HASH}, {AttributeName: due_sk, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: listing
          KeySchema: [{AttributeName: listing_pk, KeyType: HASH}, {AttributeName: listing_sk, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: standing
          KeySchema: [{AttributeName: standing_pk, KeyType: HASH}, {AttributeName: standing_sk, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: unsettled
          KeySchema: [{AttributeName: unsettled_pk, KeyType: HASH}, {AttributeName: unsettled_sk, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: cases
          KeySchema: [{AttributeName: cases_pk, KeyType: HASH}, {AttributeName: cases_sk, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
      TimeToLiveSpecification: {AttributeName: x, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  # Visibility is six times the worker's timeout, and longer than a job's lease.
  FreshQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 360
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5}
  BulkQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 360
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5}
  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600

  Logs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # ---- Permissions. Each function has a role of its own, with those of these that it uses.

  MayRead:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: ["dynamodb:GetItem", "dynamodb:BatchGetItem"], Resource: !GetAtt Table.Arn}]
  MayQuery:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "dynamodb:Query", Resource: [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/*"]}]
  # A transaction may mix collections, so each of the next three covers all that its functions write.
  MayWrite:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Any item but those that let somebody in
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["dynamodb:PutItem", "dynamodb:DeleteItem", "dynamodb:ConditionCheckItem"]
            Resource: !GetAtt Table.Arn
            Condition: {"ForAllValues:StringNotLike": {"dynamodb:LeadingKeys": ["keys/*", "users/*", "sessions/*", "invitations/*"]}}
  MayWriteKeysToo:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Any item but those that let somebody into the console
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["dynamodb:PutItem", "dynamodb:DeleteItem", "dynamodb:ConditionCheckItem"]
            Resource: !GetAtt Table.Arn
            Condition: {"ForAllValues:StringNotLike": {"dynamodb:LeadingKeys": ["users/*", "sessions/*", "invitations/*"]}}
  MayWriteAnything:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Any item
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["dynamodb:PutItem", "dynamodb:DeleteItem", "dynamodb:ConditionCheckItem"]
            Resource: !GetAtt Table.Arn
  MayWake:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            # On AWS the first matches only sqs:SendMessage. The emulator has another action for batches.
            Action: ["sqs:SendMessage*", "sqs:GetQueueAttributes"]
            Resource: [!GetAtt FreshQueue.Arn, !GetAtt BulkQueue.Arn]
  MaySendMail:
    Type: AWS::IAM::ManagedPolicy
    Condition: UsesSes
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ["ses:SendEmail", "ses:SendRawEmail"]
            # Limited by sender rather than by identity, which may be the address or any domain above it.
            Resource: "*"
            Condition: {StringEqualsIfExists: {"ses:FromAddress": !Ref MailFrom}}
  MaySendSms:
    Type: AWS::IAM::ManagedPolicy
    Condition: UsesSns
    Properties:
      Description: Phone numbers, which have no ARN, and no topic
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sns:Publish", NotResource: !Sub "arn:${AWS::Partition}:sns:*:*:*"}
          # SNS hands SMS to End User Messaging in the caller's name.
          - Effect: Allow
            Action: sms-voice:SendTextMessage
            Resource: "*"
            Condition: {StringEquals: {"aws:CalledViaLast": sns.amazonaws.com}}
  MayCall:
    Type: AWS::IAM::ManagedPolicy
    Condition: UsesVoice
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sms-voice:SendVoiceMessage
            Resource: !Sub arn:${AWS::Partition}:sms-voice:${AWS::Region}:${AWS::AccountId}:*
  MayExamineProviders:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasProvider
    Properties:
      Description: What tocsin doctor asks about sandboxes, senders and spend limits
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !If
            - UsesSes
            - {Effect: Allow, Action: ["ses:GetAccount", "ses:ListEmailIdentities"], Resource: "*"}
            - !Ref AWS::NoValue
          - !If
            - UsesSns
            - {Effect: Allow, Action: ["sns:GetSMSAttributes", "sns:GetSMSSandboxAccountStatus"], Resource: "*"}
            - !Ref AWS::NoValue
          # SNS's two answers come from these as well.
          - !If
            - UsesSnsOrVoice
            - {Effect: Allow, Action: ["sms-voice:DescribeAccountAttributes", "sms-voice:DescribeSpendLimits"], Resource: "*"}
            - !Ref AWS::NoValue

  # ---- Worker and tick

  Worker:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/worker/bootstrap.zip
      Timeout: 60
      # It feeds its own queues, and Lambda would cut such a chain at 16 hops. The schedule's length ends each chain.
      # China has no such detection.
      RecursiveLoop: !If [InChina, !Ref AWS::NoValue, Allow]
      VpcConfig: !If
        - HasVpc
        - {SubnetIds: !Split [",", !Ref Subnets], SecurityGroupIds: !Split [",", !Ref SecurityGroups]}
        - !Ref AWS::NoValue
      Environment:
        Variables:
          TOCSIN_OPERATION: Work
          TOCSIN_SMTP_URL: !Ref SmtpUrl
          TOCSIN_XMPP_PASSWORD: !Ref XmppPassword
          TOCSIN_MAIL_EVENTS: !If [UsesSes, !Ref MailEvents, ""]
          TOCSIN_PHONE_EVENTS: !If [UsesVoice, !Ref PhoneEvents, ""]
      Policies:
        - !Ref MayRead
        - !Ref MayQuery
        - !Ref MayWrite
        - !Ref MayWake
        - !If [UsesSes, !Ref MaySendMail, !Ref AWS::NoValue]
        - !If [UsesSns, !Ref MaySendSms, !Ref AWS::NoValue]
        - !If [UsesVoice, !Ref MayCall, !Ref AWS::NoValue]
        - !If [HasProvider, !Ref MayExamineProviders, !Ref AWS::NoValue]
        - Statement:
            - Effect: Allow
              Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
              Resource: [!GetAtt FreshQueue.Arn, !GetAtt BulkQueue.Arn]
  # Declared here because SAM's SQS event would give the worker every queue in the account.
  FreshMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref Worker
      EventSourceArn: !GetAtt FreshQueue.Arn
      Enabled: !If [IsPaused, false, true]
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: {MaximumConcurrency: 50}
  BulkMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref Worker
      EventSourceArn: !GetAtt BulkQueue.Arn
      Enabled: !If [IsPaused, false, true]
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: {MaximumConcurrency: 20}

  Tick:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/worker/bootstrap.zip
      Timeout: 55
      VpcConfig: !If
        - HasVpc
        - {SubnetIds: !Split [",", !Ref Subnets], SecurityGroupIds: !Split [",", !Ref SecurityGroups]}
        - !Ref AWS::NoValue
      Environment:
        Variables:
          TOCSIN_OPERATION: Tick
          TOCSIN_SMTP_URL: !Ref SmtpUrl
          TOCSIN_XMPP_PASSWORD: !Ref XmppPassword
          TOCSIN_MAIL_EVENTS: !If [UsesSes, !Ref MailEvents, ""]
          TOCSIN_PHONE_EVENTS: !If [UsesVoice, !Ref PhoneEvents, ""]
          TOCSIN_HEARTBEAT_URL: !Ref HeartbeatUrl
          TOCSIN_DEAD_LETTER_QUEUE_URL: !Ref DeadLetterQueue
      # It sends alarms itself, so that they get out while the queues are jammed.
      Policies:
        - !Ref MayRead
        - !Ref MayQuery
        - !Ref MayWrite
        - !Ref MayWake
        - !If [UsesSes, !Ref MaySendMail, !Ref AWS::NoValue]
        - !If [UsesSns, !Ref MaySendSms, !Ref AWS::NoValue]
        - !If [UsesVoice, !Ref MayCall, !Ref AWS::NoValue]
        - Statement: [{Effect: Allow, Action: "sqs:GetQueueAttributes", Resource: !GetAtt DeadLetterQueue.Arn}]
      Events:
        EachMinute: {Type: Schedule, Properties: {Schedule: rate(1 minute), State: !If [IsPaused, DISABLED, !Ref TickState]}}

  # ---- Receipts. Only this account's providers can reach the function, so an event needs no signature.

  ReceiptTopic:
    Type: AWS::SNS::Topic
  ReceiptTopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Condition: GetsReceipts
    Properties:
      Topics: [!Ref ReceiptTopic]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: [!If [UsesSes, ses.amazonaws.com, !Ref AWS::NoValue], !If [UsesVoice, sms-voice.amazonaws.com, !Ref AWS::NoValue]]}
            Action: sns:Publish
            Resource: !Ref ReceiptTopic
            Condition: {StringEquals: {"aws:SourceAccount": !Ref AWS::AccountId}}
  ReceiptQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 180
  ReceiptQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref ReceiptQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: sns.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt ReceiptQueue.Arn
            Condition: {ArnEquals: {"aws:SourceArn": !Ref ReceiptTopic}}
  ReceiptSubscription:
    Type: AWS::SNS::Subscription
    Properties: {TopicArn: !Ref ReceiptTopic, Protocol: sqs, Endpoint: !GetAtt ReceiptQueue.Arn, RawMessageDelivery: true}
  MailEvents:
    Type: AWS::SES::ConfigurationSet
    Condition: UsesSes
  MailEventDestination:
    Type: AWS::SES::ConfigurationSetEventDestination
    Condition: UsesSes
    DependsOn: ReceiptTopicPolicy
    Properties:
      ConfigurationSetName: !Ref MailEvents
      EventDestination:
        Enabled: true
        MatchingEventTypes: [delivery, bounce, complaint, reject]
        SnsDestination: {TopicARN: !Ref ReceiptTopic}
  PhoneEvents:
    Type: AWS::SMSVOICE::ConfigurationSet
    Condition: UsesVoice
    DependsOn: ReceiptTopicPolicy
    Properties:
      EventDestinations:
        - EventDestinationName: receipts
          Enabled: true
          MatchingEventTypes: [VOICE_ALL]
          SnsDestination: {TopicArn: !Ref ReceiptTopic}
  Receipts:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/worker/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: Receipts}}
      Policies:
        - !Ref MayRead
        - !Ref MayWrite
        - !Ref MayWake
        - Statement:
            - Effect: Allow
              Action: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
              Resource: !GetAtt ReceiptQueue.Arn
  ReceiptMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref Receipts
      EventSourceArn: !GetAtt ReceiptQueue.Arn
      Enabled: !If [IsPaused, false, true]
      BatchSize: 10
  SmsLogPermission:
    Type: AWS::Lambda::Permission
    Condition: ReadsSmsLog
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Receipts
      Principal: logs.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:sns/${AWS::Region}/${AWS::AccountId}/DirectPublishToPhoneNumber*
  SmsSuccessFilter:
    Type: AWS::Logs::SubscriptionFilter
    Condition: ReadsSmsLog
    DependsOn: SmsLogPermission
    Properties:
      LogGroupName: !Sub sns/${AWS::Region}/${AWS::AccountId}/DirectPublishToPhoneNumber
      FilterPattern: ""
      DestinationArn: !GetAtt Receipts.Arn
  SmsFailureFilter:
    Type: AWS::Logs::SubscriptionFilter
    Condition: ReadsSmsLog
    DependsOn: SmsLogPermission
    Properties:
      LogGroupName: !Sub sns/${AWS::Region}/${AWS::AccountId}/DirectPublishToPhoneNumber/Failure
      FilterPattern: ""
      DestinationArn: !GetAtt Receipts.Arn

  # ---- What watches the watchdog

  OperatorTopic:
    Type: AWS::SNS::Topic
  OperatorSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasOperatorEmail
    Properties: {TopicArn: !Ref OperatorTopic, Protocol: email, Endpoint: !Ref OperatorEmail}
  TickStopped:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Tocsin's tick has not run for five minutes, so no alarm goes out.
      Namespace: AWS/Lambda
      MetricName: Invocations
      Dimensions: [{Name: FunctionName, Value: !Ref Tick}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref OperatorTopic]
      OKActions: [!Ref OperatorTopic]
  TickFailing:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Tocsin's tick keeps failing, so alarms may not go out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Tick}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 2
      TreatMissingData: notBreaching
      AlarmActions: [!Ref OperatorTopic]
      OKActions: [!Ref OperatorTopic]
  DeadLetters:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Tocsin's worker keeps failing on some jobs. Its log has the cause.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref OperatorTopic]
      OKActions: [!Ref OperatorTopic]
  ApiFailing:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Tocsin keeps answering with server errors, so messages may not get in. Its log has the cause.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref Gateway}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 4
      TreatMissingData: notBreaching
      AlarmActions: [!Ref OperatorTopic]
      OKActions: [!Ref OperatorTopic]
  FreshMessagesWait:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A new message has waited over five minutes for Tocsin's worker.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !GetAtt FreshQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 300
      TreatMissingData: notBreaching
      AlarmActions: [!Ref OperatorTopic]
      OKActions: [!Ref OperatorTopic]
  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Messages and attempts", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["Tocsin", "Accepted", "Stack", "${AWS::StackName}"],
              ["Tocsin", "Attempts", "Stack", "${AWS::StackName}"],
              ["Tocsin", "FailedAttempts", "Stack", "${AWS::StackName}"],
              ["Tocsin", "GivenUp", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Waiting for a person", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["Tocsin", "InTray", "Stack", "${AWS::StackName}"],
              ["Tocsin", "Failing", "Stack", "${AWS::StackName}"],
              ["Tocsin", "ActiveAlarms", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Time of an attempt (ms, p95)", "region": "${AWS::Region}", "stat": "p95", "period": 60, "metrics": [
              ["Tocsin", "AttemptTime", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Requests", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/ApiGateway", "Count", "ApiId", "${Gateway}"],
              ["AWS/ApiGateway", "4xx", "ApiId", "${Gateway}"],
              ["AWS/ApiGateway", "5xx", "ApiId", "${Gateway}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Time of a request (ms, p95)", "region": "${AWS::Region}", "stat": "p95", "period": 60, "metrics": [
              ["AWS/ApiGateway", "Latency", "ApiId", "${Gateway}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Oldest queue message (s)", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${FreshQueue.QueueName}", {"label": "Fresh"}],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${BulkQueue.QueueName}", {"label": "Bulk"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Queue messages", "region": "${AWS::Region}", "stat": "Maximum", "period": 60, "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${FreshQueue.QueueName}", {"label": "Fresh"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${BulkQueue.QueueName}", {"label": "Bulk"}],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetterQueue.QueueName}", {"label": "DeadLetter"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Worker and tick faults", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "${Worker}", {"label": "Worker errors"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${Worker}", {"label": "Worker throttles"}],
              ["AWS/Lambda", "Errors", "FunctionName", "${Tick}", {"label": "Tick errors"}],
              ["AWS/Lambda", "Throttles", "FunctionName", "${Tick}", {"label": "Tick throttles"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Table units", "region": "${AWS::Region}", "stat": "Sum", "period": 60, "metrics": [
              ["AWS/DynamoDB", "ConsumedReadCapacityUnits", "TableName", "${Table}"],
              ["AWS/DynamoDB", "ConsumedWriteCapacityUnits", "TableName", "${Table}"]]}}
        ]}

  # ---- HTTP API. Routes are plain resources, because the emulator makes none from SAM's HttpApi events.

  Gateway:
    Type: AWS::ApiGatewayV2::Api
    Properties: {Name: !Ref AWS::StackName, ProtocolType: HTTP}
  # It has no access log, since a URL may hold a key or a link's token.
  GatewayStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref Gateway
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings: {ThrottlingRateLimit: !Ref ApiRate, ThrottlingBurstLimit: !Ref ApiBurst}

  Api:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/api/bootstrap.zip
      Environment: {Variables: {TOCSIN_XMPP_PASSWORD: !Ref XmppPassword}}
      VpcConfig: !If
        - HasRoomsInVpc
        - {SubnetIds: !Split [",", !Ref Subnets], SecurityGroupIds: !Split [",", !Ref SecurityGroups]}
        - !Ref AWS::NoValue
      Policies: [!Ref MayRead, !Ref MayQuery, !Ref MayWriteKeysToo, !Ref MayWake]
  ApiIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt Api.Arn}
  ApiRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /v1/{proxy+}", Target: !Sub "integrations/${ApiIntegration}"}
  ApiHealthRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /health", Target: !Sub "integrations/${ApiIntegration}"}
  ApiDocumentRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /openapi.json", Target: !Sub "integrations/${ApiIntegration}"}
  ApiReferenceRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /docs", Target: !Sub "integrations/${ApiIntegration}"}
  ApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Api
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  # Apart from Api, so that only export and import can scan the table and write the console's users.
  Transfer:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/api/bootstrap.zip
      MemorySize: 512
      Policies:
        - !Ref MayRead
        - !Ref MayQuery
        - !Ref MayWriteAnything
        - !Ref MayWake
        - Statement: [{Effect: Allow, Action: "dynamodb:Scan", Resource: !GetAtt Table.Arn}]
  TransferIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt Transfer.Arn}
  TransferExportRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /v1/export", Target: !Sub "integrations/${TransferIntegration}"}
  TransferImportRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /v1/import", Target: !Sub "integrations/${TransferIntegration}"}
  TransferPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Transfer
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  Web:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/web/bootstrap.zip
      # More memory is more processor, which hashing a password needs.
      MemorySize: 512
      Policies: [!Ref MayRead, !Ref MayQuery, !Ref MayWriteAnything, !Ref MayWake]
  WebIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt Web.Arn}
  WebRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "$default", Target: !Sub "integrations/${WebIntegration}"}
  WebPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Web
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  Relay:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/relay/bootstrap.zip
      Policies: [!Ref MayRead, !Ref MayWrite, !Ref MayWake]
  RelayIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt Relay.Arn}
  RelayRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /relay/{proxy+}", Target: !Sub "integrations/${RelayIntegration}"}
  RelayPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Relay
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  Wns:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/wns/bootstrap.zip
      Policies: [!Ref MayRead, !Ref MayWrite, !Ref MayWake]
  WnsIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt Wns.Arn}
  WnsRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /wns", Target: !Sub "integrations/${WnsIntegration}"}
  WnsOtherRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /wns/{operation}", Target: !Sub "integrations/${WnsIntegration}"}
  WnsPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Wns
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  WnsGetCapabilities:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/wns/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: GetCapabilities}}
      Policies: [!Ref MayRead]
  WnsGetCapabilitiesIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt WnsGetCapabilities.Arn}
  WnsGetCapabilitiesRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /wns/GetCapabilities", Target: !Sub "integrations/${WnsGetCapabilitiesIntegration}"}
  WnsGetCapabilitiesPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref WnsGetCapabilities
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  WnsGetWSDL:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/wns/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: GetWSDL}}
  WnsGetWSDLIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt WnsGetWSDL.Arn}
  WnsGetWSDLRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /wns/GetWSDL", Target: !Sub "integrations/${WnsGetWSDLIntegration}"}
  WnsGetWSDLPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref WnsGetWSDL
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  WnsRegister:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/wns/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: Register}}
      Policies: [!Ref MayRead, !Ref MayWrite, !Ref MayWake]
  WnsRegisterIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt WnsRegister.Arn}
  WnsRegisterRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /wns/Register", Target: !Sub "integrations/${WnsRegisterIntegration}"}
  WnsRegisterPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref WnsRegister
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  WnsUnregister:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/wns/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: Unregister}}
      Policies: [!Ref MayRead, !Ref MayWrite, !Ref MayWake]
  WnsUnregisterIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt WnsUnregister.Arn}
  WnsUnregisterRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /wns/Unregister", Target: !Sub "integrations/${WnsUnregisterIntegration}"}
  WnsUnregisterPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref WnsUnregister
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  WnsUpdateSingleUserRegistration:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/wns/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: UpdateSingleUserRegistration}}
      Policies: [!Ref MayRead, !Ref MayWrite]
  WnsUpdateSingleUserRegistrationIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt WnsUpdateSingleUserRegistration.Arn}
  WnsUpdateSingleUserRegistrationRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /wns/UpdateSingleUserRegistration", Target: !Sub "integrations/${WnsUpdateSingleUserRegistrationIntegration}"}
  WnsUpdateSingleUserRegistrationPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref WnsUpdateSingleUserRegistration
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  WnsUpdateMultiUserRegistration:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/wns/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: UpdateMultiUserRegistration}}
      Policies: [!Ref MayRead, !Ref MayWrite, !Ref MayWake]
  WnsUpdateMultiUserRegistrationIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt WnsUpdateMultiUserRegistration.Arn}
  WnsUpdateMultiUserRegistrationRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /wns/UpdateMultiUserRegistration", Target: !Sub "integrations/${WnsUpdateMultiUserRegistrationIntegration}"}
  WnsUpdateMultiUserRegistrationPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref WnsUpdateMultiUserRegistration
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  WnsDoNotification:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/wns/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: DoNotification}}
      Policies: [!Ref MayRead, !Ref MayWrite, !Ref MayWake]
  WnsDoNotificationIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt WnsDoNotification.Arn}
  WnsDoNotificationRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /wns/DoNotification", Target: !Sub "integrations/${WnsDoNotificationIntegration}"}
  WnsDoNotificationPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref WnsDoNotification
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  WnsGetMessage:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/wns/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: GetMessage}}
      Policies: [!Ref MayRead]
  WnsGetMessageIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt WnsGetMessage.Arn}
  WnsGetMessageRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /wns/GetMessage", Target: !Sub "integrations/${WnsGetMessageIntegration}"}
  WnsGetMessagePermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref WnsGetMessage
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  Sas:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/sas/bootstrap.zip
      Environment: {Variables: {TOCSIN_XMPP_PASSWORD: !Ref XmppPassword}}
      VpcConfig: !If
        - HasRoomsInVpc
        - {SubnetIds: !Split [",", !Ref Subnets], SecurityGroupIds: !Split [",", !Ref SecurityGroups]}
        - !Ref AWS::NoValue
      Policies: [!Ref MayRead, !Ref MayQuery, !Ref MayWrite, !Ref MayWake]
  SasIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt Sas.Arn}
  SasRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas", Target: !Sub "integrations/${SasIntegration}"}
  SasOtherRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas/{operation}", Target: !Sub "integrations/${SasIntegration}"}
  SasPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Sas
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  SasGetCapabilities:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/sas/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: GetCapabilities}}
      Policies: [!Ref MayRead, !Ref MayQuery]
  SasGetCapabilitiesIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt SasGetCapabilities.Arn}
  SasGetCapabilitiesRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas/GetCapabilities", Target: !Sub "integrations/${SasGetCapabilitiesIntegration}"}
  SasGetCapabilitiesPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref SasGetCapabilities
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  SasGetWSDL:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/sas/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: GetWSDL}}
  SasGetWSDLIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt SasGetWSDL.Arn}
  SasGetWSDLRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas/GetWSDL", Target: !Sub "integrations/${SasGetWSDLIntegration}"}
  SasGetWSDLPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref SasGetWSDL
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  SasAdvertise:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/sas/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: Advertise, TOCSIN_XMPP_PASSWORD: !Ref XmppPassword}}
      VpcConfig: !If
        - HasRoomsInVpc
        - {SubnetIds: !Split [",", !Ref Subnets], SecurityGroupIds: !Split [",", !Ref SecurityGroups]}
        - !Ref AWS::NoValue
      Policies: [!Ref MayRead, !Ref MayQuery, !Ref MayWrite, !Ref MayWake]
  SasAdvertiseIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt SasAdvertise.Arn}
  SasAdvertiseRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas/Advertise", Target: !Sub "integrations/${SasAdvertiseIntegration}"}
  SasAdvertisePermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref SasAdvertise
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  SasRenewAdvertisement:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/sas/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: RenewAdvertisement}}
      Policies: [!Ref MayRead, !Ref MayWrite]
  SasRenewAdvertisementIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt SasRenewAdvertisement.Arn}
  SasRenewAdvertisementRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas/RenewAdvertisement", Target: !Sub "integrations/${SasRenewAdvertisementIntegration}"}
  SasRenewAdvertisementPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref SasRenewAdvertisement
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  SasCancelAdvertisement:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/sas/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: CancelAdvertisement}}
      Policies: [!Ref MayRead, !Ref MayQuery, !Ref MayWrite, !Ref MayWake]
  SasCancelAdvertisementIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt SasCancelAdvertisement.Arn}
  SasCancelAdvertisementRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas/CancelAdvertisement", Target: !Sub "integrations/${SasCancelAdvertisementIntegration}"}
  SasCancelAdvertisementPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref SasCancelAdvertisement
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  SasSubscribe:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/sas/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: Subscribe, TOCSIN_XMPP_PASSWORD: !Ref XmppPassword}}
      VpcConfig: !If
        - HasRoomsInVpc
        - {SubnetIds: !Split [",", !Ref Subnets], SecurityGroupIds: !Split [",", !Ref SecurityGroups]}
        - !Ref AWS::NoValue
      Policies: [!Ref MayRead, !Ref MayQuery, !Ref MayWrite, !Ref MayWake]
  SasSubscribeIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt SasSubscribe.Arn}
  SasSubscribeRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas/Subscribe", Target: !Sub "integrations/${SasSubscribeIntegration}"}
  SasSubscribePermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref SasSubscribe
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  SasRenewSubscription:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/sas/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: RenewSubscription}}
      Policies: [!Ref MayRead, !Ref MayWrite, !Ref MayWake]
  SasRenewSubscriptionIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt SasRenewSubscription.Arn}
  SasRenewSubscriptionRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas/RenewSubscription", Target: !Sub "integrations/${SasRenewSubscriptionIntegration}"}
  SasRenewSubscriptionPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref SasRenewSubscription
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  SasCancelSubscription:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/sas/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: CancelSubscription}}
      Policies: [!Ref MayRead, !Ref MayWrite, !Ref MayWake]
  SasCancelSubscriptionIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt SasCancelSubscription.Arn}
  SasCancelSubscriptionRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas/CancelSubscription", Target: !Sub "integrations/${SasCancelSubscriptionIntegration}"}
  SasCancelSubscriptionPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref SasCancelSubscription
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  SasDescribeAlert:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/sas/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: DescribeAlert}}
      Policies: [!Ref MayRead]
  SasDescribeAlertIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt SasDescribeAlert.Arn}
  SasDescribeAlertRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas/DescribeAlert", Target: !Sub "integrations/${SasDescribeAlertIntegration}"}
  SasDescribeAlertPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref SasDescribeAlert
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  SasDescribeSensor:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/sas/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: DescribeSensor}}
      Policies: [!Ref MayRead]
  SasDescribeSensorIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt SasDescribeSensor.Arn}
  SasDescribeSensorRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas/DescribeSensor", Target: !Sub "integrations/${SasDescribeSensorIntegration}"}
  SasDescribeSensorPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref SasDescribeSensor
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  SasAlert:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: ../target/lambda/sas/bootstrap.zip
      Environment: {Variables: {TOCSIN_OPERATION: Alert}}
      Policies: [!Ref MayRead, !Ref MayQuery, !Ref MayWrite, !Ref MayWake]
  SasAlertIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties: {ApiId: !Ref Gateway, IntegrationType: AWS_PROXY, PayloadFormatVersion: "2.0", IntegrationUri: !GetAtt SasAlert.Arn}
  SasAlertRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /sas/Alert", Target: !Sub "integrations/${SasAlertIntegration}"}
  SasAlertPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref SasAlert
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

Outputs:
  Url:
    Description: Where Tocsin answers
    Value: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt Gateway.ApiEndpoint]
  GatewayUrl:
    Description: The API's own address, to which a custom domain leads
    Value: !GetAtt Gateway.ApiEndpoint
  TableName:
    Description: The table, which stays when the stack is deleted
    Value: !Ref Table
  LogGroup:
    Description: Where all functions log
    Value: !Ref Logs
