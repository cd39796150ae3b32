//! The envelope in which this crate's plan nodes travel.

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::error::Result;
use permafrost_format::{Error, ErrorExt};
use prost::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// No protobuf message starts with a zero byte, so Ballista's own nodes never look like this.
const PREFIX: &[u8] = b"\0permafrost";

pub(super) fn encode(node: &impl Serialize, out: &mut Vec<u8>) -> Result<()> {
    out.extend_from_slice(PREFIX);
    Ok(serde_json::to_writer(out, node).map_err(Error::internal)?)
}

/// `None` if the bytes are another codec's.
pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<Option<T>> {
    let mismatch = |error| {
        Error::internal(format!(
            "a plan cannot be read ({error}); run one release on the whole cluster"
        ))
    };
    Ok(bytes.strip_prefix(PREFIX).map(serde_json::from_slice).transpose().map_err(mismatch)?)
}

/// One of DataFusion's protobuf messages inside the JSON.
#[derive(Serialize, serde::Deserialize)]
pub(super) struct Proto(String);

impl Proto {
    pub(super) fn new(message: &impl Message) -> Self {
        Self(hex::encode(message.encode_to_vec()))
    }

    pub(super) fn get<T: Message + Default>(&self) -> Result<T> {
        Ok(T::decode(hex::decode(&self.0).map_err(Error::internal)?.as_slice())
            .map_err(Error::internal)?)
    }

    pub(super) fn of_schema(schema: &Schema) -> Result<Self> {
        Ok(Self::new(&datafusion_proto::protobuf::Schema::try_from(schema)?))
    }

    pub(super) fn to_schema(&self) -> Result<SchemaRef> {
        Ok(Schema::try_from(&self.get::<datafusion_proto::protobuf::Schema>()?)?.into())
    }
}
