//! The closed sets of the engine, in both languages.

use tocsin_core::Code;
use tocsin_core::access::Scope;
use tocsin_core::delivery::{Reason, State};
use tocsin_core::endpoint::Channel;
use tocsin_engine::{Act, Grounds, Role};
use tocsin_sensors::Event;

use super::Visit;

/// Its name and its tone.
pub fn state(v: &Visit, state: State) -> (&'static str, &'static str) {
    match state {
        State::Pending => (v.t("Pending", "待发送"), "calm"),
        State::Retrying => (v.t("Retrying", "重试中"), "warn"),
        State::Delivered => (v.t("Delivered", "已送达"), "good"),
        State::Accepted => (v.t("With the provider", "服务商已接收"), "good"),
        State::Failed => (v.t("Failed", "已失败"), "bad"),
        State::Cancelled => (v.t("Cancelled", "已取消"), "calm"),
    }
}

/// Its name and its tone.
pub fn event(v: &Visit, event: Event) -> (&'static str, &'static str) {
    match event {
        Event::Alert => (v.t("Alert", "警报"), "bad"),
        Event::AllClear => (v.t("All clear", "解除"), "good"),
        Event::Silence => (v.t("Silence", "无数据"), "warn"),
        Event::Resumed => (v.t("Reporting again", "恢复上报"), "good"),
    }
}

pub fn reason(v: &Visit, reason: Reason) -> &'static str {
    match reason {
        Reason::Dns => v.t("Name not found", "域名无法解析"),
        Reason::Connection => v.t("No connection", "无法连接"),
        Reason::Tls => v.t("Certificate not trusted", "证书不受信任"),
        Reason::Timeout => v.t("No answer in time", "应答超时"),
        Reason::Unavailable => v.t("Receiver unavailable", "对方服务不可用"),
        Reason::Rejected => v.t("Refused", "对方拒绝"),
        Reason::Fault => v.t("SOAP fault", "对方返回SOAP错误"),
        Reason::NotXml => v.t("A web page came back", "对方返回了网页"),
        Reason::NegativeResult => v.t("The result says no", "对方返回失败结果"),
        Reason::Malformed => v.t("Malformed XML", "XML格式有误"),
        Reason::Gone => v.t("Address is gone", "地址已失效"),
        Reason::AddressRefused => v.t("Network not allowed", "网段未获允许"),
        Reason::ProviderRefused => v.t("Provider refused it", "服务商拒收"),
        Reason::ProviderSetup => v.t("Set-up fault", "配置有误"),
        Reason::Interrupted => v.t("Interrupted", "发送被中断"),
        Reason::EndpointRemoved => v.t("Address was removed", "地址已删除"),
        Reason::Undelivered => v.t("The provider could not deliver it", "服务商未能送达"),
        Reason::Suspended => v.t("Address is suspended", "地址已暂停"),
        Reason::Unsubscribed => v.t("Unsubscribed", "已退订"),
        Reason::Discarded => v.t("Discarded", "已人工放弃"),
        Reason::Superseded => v.t("Overtaken by events", "已被后续事件取代"),
    }
}

pub fn channel(v: &Visit, channel: Channel) -> &'static str {
    match channel {
        Channel::Http => "HTTP",
        Channel::Email => v.t("E-mail", "邮件"),
        Channel::Sms => v.t("SMS", "短信"),
        Channel::Xmpp => "XMPP",
        Channel::Phone => v.t("Phone", "电话"),
        Channel::Fax => v.t("Fax", "传真"),
        Channel::Inbox => v.t("Inbox", "收件箱"),
    }
}

pub fn grounds(v: &Visit, grounds: Grounds) -> &'static str {
    match grounds {
        Grounds::Bounced => v.t("Mail bounced.", "邮件被退回。"),
        Grounds::Complained => v.t("Reported as spam.", "被投诉为垃圾邮件。"),
        Grounds::Unsubscribed => v.t("Unsubscribed.", "已退订。"),
    }
}

pub fn scope(v: &Visit, scope: Scope) -> &'static str {
    match scope {
        Scope::Admin => v.t("Admin", "管理员"),
        Scope::Operator => v.t("Operator", "值班员"),
        Scope::Register => v.t("Register recipients", "登记接收人"),
        Scope::Notify => v.t("Send messages", "发送消息"),
        Scope::Publish => v.t("Advertise sensors and publish", "登记传感器并上报"),
        Scope::Subscribe => v.t("Subscribe", "订阅"),
        Scope::Metrics => v.t("Metrics", "监控指标"),
        Scope::Bridge => v.t("XMPP bridge", "XMPP桥接"),
        Scope::Receipts => v.t("Report receipts", "报告回执"),
        Scope::Topics => v.t("Use topics, queues and boards", "使用主题、队列和公告栏"),
        Scope::Relay => v.t("Send work orders", "发送工单"),
    }
}

pub fn role(v: &Visit, role: Role) -> &'static str {
    scope(v, if role == Role::Admin { Scope::Admin } else { Scope::Operator })
}

pub fn act(v: &Visit, act: Act) -> &'static str {
    match act {
        Act::Created => v.t("Created", "新建"),
        Act::Changed => v.t("Changed", "修改"),
        Act::Removed => v.t("Removed", "删除"),
        Act::Resent => v.t("Resent", "重发"),
        Act::Corrected => v.t("Corrected", "更正"),
        Act::Discarded => v.t("Discarded", "放弃"),
        Act::Acknowledged => v.t("Acknowledged", "确认"),
        Act::SignedIn => v.t("Signed in", "登录"),
        Act::FailedSignIn => v.t("Wrong password", "密码错误"),
    }
}

/// The kind of thing that an audit entry is about.
pub fn kind<'a>(v: &Visit, kind: &'a str) -> &'a str {
    let chinese = match kind {
        "account" => "账号",
        "board" => "公告栏",
        "queue" => "队列",
        "topic" => "主题",
        "delivery" => "投递",
        "export" => "导出",
        "import" => "导入",
        "gateway" => "网关",
        "interface" => "接口",
        "key" => "密钥",
        "link" => "登录链接",
        "message" => "消息",
        "pacing" => "限速与限额",
        "partner" => "对接方",
        "password" => "密码",
        "recipient" => "接收人",
        "rule" => "告警规则",
        "sensor" => "传感器",
        "subscription" => "订阅",
        "suspension" => "地址暂停",
        "user" => "用户",
        other => other,
    };
    v.language.pick(kind, chinese)
}

pub fn done(v: &Visit, done: &str) -> Option<&'static str> {
    Some(match done {
        "saved" => v.t("Saved.", "已保存。"),
        "removed" => v.t("Removed.", "已删除。"),
        "resent" => v.t("On the way again. Reload the page to follow.", "已重新发送，刷新页面可查看进展。"),
        "sent" => v.t("On its way. Reload the page to follow.", "已发出，刷新页面可查看进展。"),
        "stopped" => v.t("Acknowledged. Nobody else will be told.", "已确认，不再通知其他人。"),
        "lifted" => {
            v.t("Lifted. What failed in the meantime can be resent.", "已恢复，暂停期间失败的投递可以重发。")
        }
        "withdrawn" => v.t("Withdrawn.", "已撤回。"),
        "given" => v.t("Thank you. Your feedback is recorded.", "谢谢，您的意见已记录。"),
        "discarded" => v.t("Discarded.", "已放弃。"),
        "corrected" => v.t("Corrected, and on the way.", "已更正并发送。"),
        "tested" => {
            v.t("The test is on its way. Reload the page to follow.", "测试消息已发出，刷新页面可查看进展。")
        }
        "password" => v.t("The password is set. Sign in with it.", "密码已设置，请登录。"),
        _ => return None,
    })
}

pub fn refusal(v: &Visit, code: Code) -> &'static str {
    match code {
        Code::Unauthenticated => v.t("That was not accepted.", "用户名、密码或密钥不正确。"),
        Code::Throttled => v.t("Too many tries.", "尝试次数过多，请稍后再试。"),
        Code::Forbidden => v.t("You may not do this.", "您没有此项权限，或页面已过期。"),
        Code::NotFound => v.t("Not found.", "未找到，或链接已失效。"),
        Code::Conflict => v.t("This cannot be done now.", "当前状态下无法执行此操作。"),
        Code::Malformed => {
            v.t("The text cannot be read.", "内容格式有误，请按提示的行（line）和列（column）修改。")
        }
        Code::ChannelNotConfigured => v.t("That channel is not set up.", "该通道尚未配置。"),
        Code::NobodyToReach => v.t("There is no address to send to.", "没有可发送的地址。"),
        Code::TooLarge => v.t("That is too large.", "内容超出上限。"),
        _ if code.status() >= 500 => {
            v.t("Tocsin could not do this. Try again.", "系统暂时无法处理，请重试。")
        }
        _ => v.t("Please check what you entered.", "请检查填写的内容。"),
    }
}
