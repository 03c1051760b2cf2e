"""The list of the models: one line for each."""

from coface.models.blanks.hodge import HODGE
from coface.models.cell.airtnn import AIRTNN, LAPLACIAN_AIRTNN
from coface.models.cell.cccn import CCCN_BASELINE
from coface.models.cell.cwn import CWN_BASELINE
from coface.models.cell.ring import RING
from coface.models.cell.topotune import TOPOTUNE
from coface.models.graph.appnp import APPNP_BASELINE
from coface.models.graph.belief import BELIEF
from coface.models.graph.gat import GAT_BASELINE
from coface.models.graph.gcn import GCN_BASELINE
from coface.models.graph.gin import GIN_BASELINE
from coface.models.graph.polynormer import POLYNORMER
from coface.models.graph.residual import RESIDUAL
from coface.models.graph.sage import SAGE_BASELINE
from coface.models.hypergraph.allsettransformer import ALLSETTRANSFORMER
from coface.models.hypergraph.edgnn import EDGNN_BASELINE
from coface.models.hypergraph.unignn2 import UNIGNN2
from coface.models.simplicial.biscnn import BISCNN
from coface.models.simplicial.mpsn import MPSN_BASELINE
from coface.models.simplicial.san import SAN_BASELINE
from coface.models.simplicial.sccnn import SCCNN_BASELINE
from coface.models.simplicial.scn import SCN_BASELINE
